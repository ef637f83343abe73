version: "2"
linters:
  default: standard
  enable: [depguard, errorlint, gocritic, lll, misspell, nolintlint, revive, unconvert, unparam]
  exclusions:
    presets: [std-error-handling]
    rules:
      # A test's table rows and shell commands read best unbroken, so revive gives tests a wider bound.
      - {linters: [lll], path: _test\.go}
  settings:
    lll: {line-length: 120, tab-width: 4}
    revive:
      rules: [{name: line-length-limit, arguments: [160]}]
    gocritic:
      disable-all: true
      enabled-checks: [initClause] # no `if f(); done {`
    staticcheck:
      checks: [all, -QF1008, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    depguard:
      rules:
        fuse-stays-in-fusefs:
          files: ["!**/fusefs/**", "!**/bench/mount/**", "!$test"]
          deny:
            - pkg: github.com/hanwen/go-fuse
              desc: only fusefs speaks FUSE
        identity:
          files: ["**/identity/**"]
          deny:
            - pkg: github.com/dshfs/dshfs/publish
            - pkg: github.com/dshfs/dshfs/guard
            - pkg: github.com/dshfs/dshfs/fusefs
            - pkg: github.com/dshfs/dshfs/internal/guard
        publish:
          files: ["**/publish/**"]
          deny:
            - pkg: github.com/dshfs/dshfs/guard
            - pkg: github.com/dshfs/dshfs/fusefs
            - pkg: github.com/dshfs/dshfs/internal/guard
        below-the-adapters:
          files: ["**/guard/**", "**/sessionlog/**"]
          deny:
            - pkg: github.com/dshfs/dshfs/fusefs
            - pkg: github.com/dshfs/dshfs/agent
            - pkg: github.com/dshfs/dshfs/internal/agent
        product:
          files: ["!**/test/**", "!**/bench/**", "!$test"]
          deny:
            - pkg: github.com/dshfs/dshfs/test
            - pkg: github.com/dshfs/dshfs/bench
        pure:
          files: ["**/internal/guard/policy/**", "**/internal/guard/review/**"]
          deny:
            - {pkg: os, desc: events bring all that a verdict needs}
            - {pkg: syscall}
            - {pkg: github.com/dshfs/dshfs/publish}
        agent:
          files: ["**/agent/**", "**/cmd/dsh/**"]
          deny:
            - pkg: github.com/dshfs/dshfs/fusefs
              desc: dsh does not link go-fuse
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
