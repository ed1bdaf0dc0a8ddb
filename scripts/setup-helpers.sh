# shellcheck shell=bash
# The ways to get a program into the cache, for scripts/setup and each systems/NAME.setup.sh.
# Each leaves alone what the cache already has.

cache=${KEELHAUL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/keelhaul}
mkdir -p "$cache/bin"
cache=$(realpath "$cache")
scratch=$(mktemp -d "$cache/scratch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

# What keeps this machine from being ready. Set-up lists them at its end, and fails.
problems=()

say() { echo "setup: $*" >&2; }

have() {
    case $1 in
        pc:*) pkg-config --exists "${1#pc:}" 2>/dev/null ;;
        py:*) python3 -c "import ${1#py:}" 2>/dev/null ;;
        *) command -v "$1" >/dev/null ;;
    esac
}

# --- Debian's packages ---
#
# A RELEASE is `this`, for the machine's own apt, or the name of one of Debian's, such as `trixie`
# or `testing`.

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }
can_install() { have apt-get && { ((EUID == 0)) || have sudo; }; }

apt_update() {
    [[ ! -e $scratch/apt-updated ]] || return 0
    as_root apt-get update -qq >&2 || say "apt-get update failed; using the lists at hand"
    touch "$scratch/apt-updated"
}

apt_install() {
    say "installing $*"
    apt_update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

debian_mirror() {
    if [[ ${KEELHAUL_DEBIAN_MIRROR:-} ]]; then
        echo "$KEELHAUL_DEBIAN_MIRROR"
        return
    fi
    if can_install; then apt_update; fi
    # shellcheck disable=SC2016 # The variable is apt's.
    apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# Gives another release a source, lists and a cache of its own, in the scratch folder. The machine's
# hooks are cleared, since they act on the machine's own lists and cache.
prepare_apt() {
    local release=$1 folder=$scratch/apt-$1 keyring=/usr/share/keyrings/debian-archive-keyring.gpg mirror
    [[ ! -e $folder/ready ]] || return 0
    # The first attempt has said why it failed.
    [[ ! -e $folder ]] || return 1
    mkdir -p "$folder"/{lists/partial,archives/partial,empty}
    mirror=$(debian_mirror)
    if [[ ! $mirror || ! -e $keyring ]]; then
        say "to reach Debian $release from another distribution, install debian-archive-keyring and set KEELHAUL_DEBIAN_MIRROR"
        return 1
    fi
    echo "deb [signed-by=$keyring target=Packages] $mirror $release main" >"$folder/sources.list"
    touch "$folder/status"
    cat >"$folder/apt.conf" <<CONF
Dir::Etc { sourcelist "$folder/sources.list"; sourceparts "$folder/empty"; };
Dir::Etc { preferences "$folder/preferences"; preferencesparts "$folder/empty"; };
Dir::State "$folder";
Dir::State { lists "lists"; status "$folder/status"; };
Dir::Cache "$folder";
Dir::Cache { archives "archives"; pkgcache "pkgcache.bin"; };
Dir::Log "$folder";
APT::Sandbox::User "$(id -un)";
#clear APT::Default-Release;
#clear APT::Update;
CONF
    apt-get -c "$folder/apt.conf" -qq --error-on=any update >&2 && touch "$folder/ready"
}

# apt_get RELEASE ARGUMENT...
apt_get() {
    local release=$1
    shift
    have apt-get || return
    if [[ $release == this ]]; then
        if can_install; then apt_update; fi
        apt-get -qq -o APT::Sandbox::User="$(id -un)" "$@"
    else
        prepare_apt "$release" && apt-get -c "$scratch/apt-$release/apt.conf" -qq "$@"
    fi
}

# debian_unpack RELEASE FOLDER PACKAGE...
# Unpacks packages without installing them. The packages themselves stay in FOLDER/debs.
debian_unpack() {
    local release=$1 folder=$2 package
    shift 2
    mkdir -p "$folder/debs"
    (cd "$folder/debs" && apt_get "$release" download "$@") || return
    for package in "$folder"/debs/*.deb; do dpkg -x "$package" "$folder" || return; done
}

# debian_needs RELEASE PACKAGE...
# Prints the packages and all that they depend on, down to the C library. Not for the release `this`.
debian_needs() {
    local release=$1
    shift
    apt_get "$release" install --simulate --no-install-recommends "$@" | awk '$1 == "Inst" { print $2 }'
}

# debian_version FOLDER PACKAGE
# Prints the makers' version of a package that debian_unpack put there, without Debian's additions.
debian_version() {
    dpkg -f "$1/debs/$2"_*.deb Version | sed -E 's/^[0-9]+://; s/[-+~].*//'
}

# machines_package PACKAGE PROGRAM...
# Unpacks a package of this machine's release, because installing it would start a service.
machines_package() {
    local package=$1 last=${*: -1} program
    shift
    [[ ! -x $cache/bin/$last ]] || return 0
    say "unpacking $package into $cache"
    if debian_unpack this "$scratch/$package" "$package" && dpkg -x "$scratch/$package"/debs/*.deb "$cache/debian"; then
        for program; do
            ln -sfn "$(cd "$cache/bin" && compgen -G "../debian/usr/*bin/$program")" "$cache/bin/$program"
        done
    elif ! have "$last"; then
        problems+=("$last is missing. Put $* (package $package) on PATH or in $cache/bin; its service need not run")
    fi
}

# debian_programs RELEASE SUFFIX PACKAGE PROGRAM...
# Caches programs that need no libraries from their release, as PROGRAM-VERSION, links PROGRAM-SUFFIX
# (or PROGRAM, with an empty SUFFIX) to each, and says which version that is.
debian_programs() {
    local release=$1 suffix=${2:+-$2} package=$3 folder=$scratch/$3-$1 version program
    shift 3
    local link=$cache/bin/${*: -1}$suffix
    if [[ ! -x $link ]]; then
        if ! debian_unpack "$release" "$folder" "$package"; then
            say "$package could not be had from Debian $release, so there is no $1$suffix"
            return
        fi
        version=$(debian_version "$folder" "$package")
        for program; do
            mv "$folder"/usr/*bin/"$program" "$cache/bin/$program-$version"
            ln -sfn "$program-$version" "$cache/bin/$program$suffix"
        done
    fi
    say "$1$suffix is $(basename "$(realpath "$cache/bin/$1$suffix")"), from Debian $release"
}

# --- Bundles: programs with their libraries, in one file for the hosts ---

# bundle FILE TITLE FUNCTION
# Caches a tar file of what FUNCTION leaves in its current folder. FUNCTION gets another empty
# folder to unpack into, and ends at its first failure.
bundle() {
    local file=$1 title=$2 fill=$3 folder=$scratch/bundle-$1
    [[ ! -e $cache/bin/$file ]] || return 0
    say "bundling $title"
    mkdir -p "$folder"/{contents,unpacked}
    # Bash ignores `set -e` in a command that stands before `||`, but not in a job that is awaited.
    (
        cd "$folder/contents" || exit
        "$fill" "$folder/unpacked"
        tar -cf "$folder/$file" .
        mv "$folder/$file" "$cache/bin"
    ) &
    wait $! || say "$title could not be bundled, so its scenarios will not run"
}

# copy_libraries FOLDER DESTINATION
# Copies the shared libraries of the packages that are unpacked in FOLDER.
copy_libraries() (
    shopt -s nullglob
    mkdir -p "$2"
    cp -a "$1"/{,usr/}lib/*-linux-gnu*/*.so.* "$2"
)

# --- Releases: from conda-forge, or else from their makers ---

# conda_unpack FOLDER ARGUMENT...
conda_unpack() {
    micromamba create -q -y --override-channels -c conda-forge -p "$@" >&2
}

# The name that Go gives this machine's architecture.
go_architecture() {
    case $(uname -m) in aarch64) echo arm64 ;; *) echo amd64 ;; esac
}

# download_checked URL ARCHIVE SUMS
# Downloads two files from the folder at URL, and checks the first against the SHA-256 sums in the second.
download_checked() {
    curl -fsSL -O "$1/$2" -O "$1/$3" && grep " $2\$" "$3" | sha256sum --check --quiet >&2
}

from_hashicorp() {
    local program=$1 version=$2 archive
    archive=${program}_${version}_linux_$(go_architecture).zip
    download_checked "${KEELHAUL_MIRROR:-https://releases.hashicorp.com}/$program/$version" "$archive" "${program}_${version}_SHA256SUMS" &&
        unzip -qo "$archive" "$program"
}

# release PROGRAM VERSION FROM_MAKERS [CONDA_VERSION]
# Caches PROGRAM-VERSION, which is also PROGRAM if there is none yet. Without micromamba, the function
# FROM_MAKERS gets PROGRAM and VERSION, and leaves the program in its current folder.
release() {
    local program=$1 version=$2 from_makers=$3 conda_version=${4:-$2}
    local cached=$cache/bin/$program-$version folder=$scratch/$program-$version
    if [[ ! -x $cached ]]; then
        say "fetching $program $version"
        if have micromamba; then
            # A copy, because micromamba's own cache holds a hard link to the original.
            conda_unpack "$folder" --no-deps "$program=$conda_version" && cp "$folder/bin/$program" "$folder"
        else
            mkdir "$folder" && (cd "$folder" && "$from_makers" "$program" "$version")
        fi || {
            problems+=("$program $version could not be fetched and verified. Put its binary at $cached")
            return
        }
        chmod 755 "$folder/$program" && mv "$folder/$program" "$cached"
    fi
    [[ -e $cache/bin/$program ]] || ln -sfn "$program-$version" "$cache/bin/$program"
}
