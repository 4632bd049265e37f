#!/bin/sh
# Print the timer's whole-topic snapshots, one message a line. Drop -e to keep following.
#
#   ./kcat-subscribe.sh localhost:9092 maxset
kcat -C -q -u -e -b "$1" -t "$2.results" -X isolation.level=read_committed -f '%k %s\n' |
    sed -n 's/^topic {/{/p'
