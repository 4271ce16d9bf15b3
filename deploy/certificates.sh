#!/bin/sh
# Makes the TLS files for cluster.conf, for those who have no CA: certificates.sh FOLDER HOST...
# The CAs' keys are thrown away, so nothing else can ever be signed. It all lasts for a year.
set -eu
[ $# -ge 2 ] || { echo "usage: $0 FOLDER HOST..." >&2; exit 2; }
folder=$1
shift

names=
for host; do
    case $host in
        *:*) kind=IP ;;
        *[!0-9.]*) kind=DNS ;;
        *) kind=IP ;;
    esac
    names=${names:+$names,}$kind:$host
done

umask 077
mkdir "$folder"
cd "$folder"
trap 'rm -f ca-key.pem' EXIT

issue() {
    openssl req -config /dev/null -x509 -days 365 -noenc -newkey ec -pkeyopt group:P-256 "$@"
}

for use in server route; do
    issue -subj "/CN=Parley $use CA" -keyout ca-key.pem -out $use-ca.pem \
        -addext basicConstraints=critical,CA:true -addext keyUsage=critical,keyCertSign
    issue -subj "/CN=Parley $use" -keyout $use-key.pem -out $use.pem \
        -CA $use-ca.pem -CAkey ca-key.pem \
        -addext "subjectAltName=$names" -addext extendedKeyUsage=serverAuth,clientAuth
done
