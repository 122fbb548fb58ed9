version: "2"
run:
  tests: true
  timeout: 15m
  allow-parallel-runners: true
  build-tags: [qemu, peers, boot, guest, interop, install, openstack, soak, ui]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - gochecknoinits
    - misspell
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
