#!/bin/sh
# Builds the release archives and their checksums in dist/.
# Usage: deploy/dist.sh VERSION OS/ARCH...
set -eu
cd "$(dirname "$0")/.."
version=$1
shift

mkdir -p dist/empty # for the Dockerfile
find dist -name '*.tar.gz' ! -name "hotkey_${version}_*" -delete
for platform in "$@"; do
	os=${platform%/*} arch=${platform#*/}
	# The Dockerfile takes its binary from here.
	dir=dist/${os}_$arch
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$dir/hotkey" ./cmd/hotkey
	chmod 755 "$dir/hotkey"
	cp LICENSE "$dir"
	tar -czf "dist/hotkey_${version}_${os}_$arch.tar.gz" -C "$dir" hotkey LICENSE
done

cd dist
sha256=$(command -v sha256sum || echo shasum -a 256) # macOS may have only the second
$sha256 -- *.tar.gz >SHA256SUMS
cat SHA256SUMS
