# Settings of the ordo service; `ordo serve --help` lists them all. After a change: systemctl restart ordo
# Anyone on this machine can read this file. Put secrets in /etc/ordo/environment, with mode 600.

# The service may write nowhere else.
data: /var/lib/ordo

# Until the bus has a key, every user of this machine is its ADMIN, and only loopback is allowed here.
listen: 127.0.0.1:9858

# sync: always
# cache.max-bytes: 1GiB
# journal.max-bytes: 32GiB
# journal.max-age: 30d
# tls.cert-file: /etc/ordo/cert.pem
# tls.key-file: /etc/ordo/key.pem
