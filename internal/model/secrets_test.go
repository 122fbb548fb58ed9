package model

import (
	"slices"
	"strings"
	"testing"
)

func FuzzASecretWordIsFoundAnywhereInAKey(f *testing.F) {
	for _, word := range secretWords {
		for _, key := range []string{word, "x_" + word, word[:3] + word + "s", strings.ToUpper(word), word[1:], word[:len(word)-1]} {
			f.Add(key)
		}
	}
	for _, key := range []string{"", "p", "to\u212Aen", "\xffsecret"} {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		want := slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(strings.ToLower(key), word) })
		if got := IsSecretKey(key); got != want {
			t.Errorf("IsSecretKey(%q) is %t", key, got)
		}
	})
}
