package model

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// knownSecrets are those that Ingot reads whatever the vendor.
var knownSecrets = []string{"redfish_password", "ipmi_password", "image_pull_secret"}

// MisspeltSecret returns the name of the secret that key was probably meant to
// be, or "". Under such a key a password would be ignored, and often unmasked.
func MisspeltSecret(key string) string {
	if len(key) > 80 || slices.Contains(knownSecrets, key) {
		return ""
	}
	folded := strings.NewReplacer("-", "_", " ", "_", "passwd", "password").Replace(strings.ToLower(key))
	for _, known := range knownSecrets {
		if oneSlipApart(folded, known) {
			return known
		}
	}
	if IsSecretKey(key) {
		return ""
	}
	start := strings.LastIndex(folded, "_") + 1
	prefix, word := folded[:start], folded[start:]
	switch {
	case slices.Contains([]string{"pass", "passw", "pwd", "pw", "psw", "pswd"}, word), levenshtein.ComputeDistance(word, "password") <= 2:
		return prefix + "password"
	case oneSlipApart(word, "secret"):
		return prefix + "secret"
	}
	// The "_" before the word may be missing too.
	for cut := len(word) - len("password") + 1; cut >= 1; cut-- {
		if oneSlipApart(word[cut:], "password") {
			return prefix + word[:cut] + "_password"
		}
	}
	return ""
}

// oneSlipApart allows one wrong, missing or extra letter, or two that are swapped.
func oneSlipApart(a, b string) bool {
	distance := levenshtein.ComputeDistance(a, b)
	sameLetters := slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
	return distance <= 1 || (distance == 2 && sameLetters)
}
