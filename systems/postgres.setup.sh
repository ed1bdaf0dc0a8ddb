# shellcheck shell=bash

# The names are Debian 12's. The libraries go along, so that a host of that release needs nothing installed.
fill_postgresql_bundle() {
    local unpacked=$1
    debian_unpack this "$unpacked" postgresql-15 postgresql-client-15 libpq5 libicu72 libxml2 libxslt1.1 \
        libldap-2.5-0 libsasl2-2 libreadline8
    copy_libraries "$unpacked" lib
    # The server finds its other files by their paths from its own, so the layout has to stay.
    mkdir -p usr/{lib,share}
    mv "$unpacked/usr/lib/postgresql" usr/lib
    mv "$unpacked/usr/share/postgresql" usr/share
    # These compile queries, which needs all of LLVM.
    rm -r usr/lib/postgresql/15/lib/{bitcode,llvmjit*}
    ln -s usr/lib/postgresql/15/bin bin
    say "PostgreSQL is $(debian_version "$unpacked" postgresql-15)"
}

bundle postgresql.tar PostgreSQL fill_postgresql_bundle
