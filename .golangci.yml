version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
  settings:
    staticcheck:
      checks: [all, -QF1008, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    depguard:
      rules:
        fuse-stays-in-fusefs:
          files: ["!**/fusefs/**", "!**/internal/bench/**", "!$test"]
          deny:
            - pkg: github.com/hanwen/go-fuse
              desc: only fusefs speaks FUSE
        identity:
          files: ["**/identity/**"]
          deny:
            - pkg: github.com/dshfs/dshfs/publish
            - pkg: github.com/dshfs/dshfs/guard
            - pkg: github.com/dshfs/dshfs/fusefs
        publish:
          files: ["**/publish/**"]
          deny:
            - pkg: github.com/dshfs/dshfs/guard
            - pkg: github.com/dshfs/dshfs/fusefs
        below-the-adapters:
          files: ["**/guard/**", "**/sessionlog/**"]
          deny:
            - pkg: github.com/dshfs/dshfs/fusefs
            - pkg: github.com/dshfs/dshfs/agent
        pure:
          files: ["**/guard/policy/**", "**/guard/review/**"]
          deny:
            - {pkg: os, desc: events bring all that a verdict needs}
            - {pkg: syscall}
            - {pkg: github.com/dshfs/dshfs/publish}
        agent:
          files: ["**/agent/**", "**/cmd/dsh/**"]
          deny:
            - pkg: github.com/dshfs/dshfs/fusefs
              desc: dsh does not link go-fuse
