# shellcheck shell=bash

# The names are Debian 12's. The libraries go along, so that a host of that release needs nothing installed.
fill_galera_bundle() {
    local unpacked=$1 contents=$PWD
    debian_unpack this "$unpacked" mariadb-server mariadb-server-core mariadb-client-core galera-4 rsync \
        libaio1 liburing2 libnuma1 libpmem1 libndctl6 libdaxctl1 libkmod2 libpopt0 libedit2 libncurses6
    copy_libraries "$unpacked" lib
    (
        cd "$unpacked" &&
            cp -aL --parents usr/sbin/mariadbd usr/lib/galera usr/share/mysql \
                usr/bin/{mariadb,mariadb-install-db,my_print_defaults,resolveip,rsync,wsrep_sst_common,wsrep_sst_rsync} "$contents"
    )
}

bundle mariadb-galera.tar "MariaDB with Galera" fill_galera_bundle
