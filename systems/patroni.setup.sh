# shellcheck shell=bash

# The hosts run it with their /usr/bin/python3, which must be of the same release as this machine's.
fill_patroni_bundle() {
    local venv=$1
    python3 -m venv "$venv"
    "$venv/bin/pip" --python /usr/bin/python3 install -q --disable-pip-version-check --root-user-action ignore \
        --target python 'patroni[etcd3,psycopg3]==4.1.5' >&2
}

bundle patroni.tar "Patroni 4.1.5" fill_patroni_bundle
