# Run it through `make lint`, which holds only new code to exhaustive, gosec and nestif.
version: "2"
run:
  tests: true
  timeout: 15m
  allow-parallel-runners: true
  build-tags: [qemu, peers, boot, guest, interop, install, openstack, soak, stock, ui]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - exhaustive
    - gochecknoinits
    - gosec
    - misspell
    - nestif
    - nilerr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    exhaustive:
      default-signifies-exhaustive: true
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
  uniq-by-line: false
