package model

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// MaxMessage is the longest text kept in last_error or in history, in bytes.
const MaxMessage = 4096

// Shorten makes text fit in limit bytes by cutting out its middle, since the
// step is named at the start of an error and the cause at its end. The result
// is valid UTF-8 without NULs, which PostgreSQL would refuse.
func Shorten(text string, limit int) string {
	const gap = " ... "
	if len(text) > limit {
		half := max(0, limit-len(gap)) / 2
		text = text[:half] + gap + text[len(text)-half:]
	}
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", ""), "")
}

// Suggest returns ` Did you mean "x"?` for the choice nearest to a misspelt
// word, or "" if none is near.
func Suggest(word string, choices []string) string {
	if len(word) > 255 {
		return ""
	}
	best, least := "", 2+len(word)/4
	for _, choice := range choices {
		if d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" Did you mean %q?", best)
}

// Join lists values for a message.
func Join[S ~string](values []S) string {
	if len(values) == 0 {
		return "none"
	}
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = string(v)
	}
	return strings.Join(parts, ", ")
}
