name: dshfs
arch: ${GOARCH}
version: ${VERSION}
section: devel
maintainer: The dshfs authors
homepage: https://github.com/dshfs/dshfs
license: MIT
description: |
  filesystem that refuses stale writes
  dshfs lets coding agents and editors share one checkout without overwriting
  each other. dsh is a coding agent that writes through the same guard.
depends: [fuse3, git]
recommends: [bubblewrap, ca-certificates]
conflicts: [dsh] # the distributed shell, which also has /usr/bin/dsh
contents:
  - {src: bin/*, dst: /usr/bin/}
  - {src: lib, dst: /usr/lib, type: tree}
  - {src: share, dst: /usr/share, type: tree}
