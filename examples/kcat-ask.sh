#!/bin/sh
# Ask for the five most frequent closed itemsets. The reply goes to NAME.results under this id.
#
#   ./kcat-ask.sh localhost:9092 maxset
id="kcat-$(date +%s)-$$"
echo "{\"request_id\": \"$id\", \"kind\": \"closed\", \"top\": 5}" | kcat -P -b "$1" -t "$2.requests" &&
    echo "$id"
