package boot

import (
	"os"
	"strings"
	"unicode"
)

// KernelParams returns the running kernel's parameters; none if /proc is absent.
func KernelParams() map[string]string {
	line, _ := os.ReadFile("/proc/cmdline")
	return ParseParams(string(line))
}

// ParseParams splits a kernel command line. Double quotes protect spaces, and
// the last of a repeated parameter wins.
func ParseParams(line string) map[string]string {
	quoted := false
	params := map[string]string{}
	var word strings.Builder
	finish := func() {
		if key, value, _ := strings.Cut(word.String(), "="); key != "" {
			params[key] = value
		}
		word.Reset()
	}
	for _, r := range strings.TrimSpace(line) {
		switch {
		case r == '"':
			quoted = !quoted
		case unicode.IsSpace(r) && !quoted:
			finish()
		default:
			word.WriteRune(r)
		}
	}
	finish()
	return params
}
