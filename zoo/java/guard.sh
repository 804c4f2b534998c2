#!/bin/sh
# Starts Guard.java. The harness's first start, which only asks for the description, compiles it.
set -e
here=${0%/*}
if ! [ "$here/build/Guard.class" -nt "$here/Guard.java" ]; then
    # The default way to join strings costs time at every start.
    javac -XDstringConcat=inline -d "$here/build" "$here/Guard.java" >&2
fi
# A JVM starts for every worker, so it gets as few threads as it can do with.
exec java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp "$here/build" Guard
