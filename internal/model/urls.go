package model

import (
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// loginInURL also takes a password with an unescaped slash, but not a port
	// that is followed by a path with an @.
	loginInURL = regexp.MustCompile(`(\w://)(?:[^/\s]*|[^/\s:@\[]+:\d*[^\d/\s]\S*)@`)
	queryInURL = regexp.MustCompile(`(\w://[^\s?]*\?)\S+`)
	// loginInAddress is for settings in which the scheme may be left out.
	loginInAddress = regexp.MustCompile(`^[^\s:]+:\S*@`)
)

// MaskLogin masks the user and password of each URL in text.
func MaskLogin(text string) string { return loginInURL.ReplaceAllString(text, "${1}"+Masked+"@") }

// maskLoginOf is MaskLogin for the value of a member.
func maskLoginOf(name, text string) string {
	isAddress := strings.HasSuffix(name, "_address") || strings.HasSuffix(name, "_proxy")
	if isAddress && !strings.Contains(text, "://") {
		return loginInAddress.ReplaceAllString(text, Masked+"@")
	}
	return MaskLogin(text)
}

func maskURLOf(name, text string) string {
	return queryInURL.ReplaceAllString(maskLoginOf(name, text), "${1}"+Masked)
}

// LoginsMasked returns a copy in which the login of every URL, at any depth, is masked.
func (o Object) LoginsMasked() Object {
	if !o.mayHold("@") {
		return o
	}
	return o.rewriteTexts("", func(name, text, _ string) string { return maskLoginOf(name, text) })
}

// URLsMasked is LoginsMasked for an object whose URLs Ingot fetches. It masks
// their queries too, since that is where a signed URL has its signature.
func (o Object) URLsMasked() Object {
	if !o.mayHold("@") && !o.mayHold("?") {
		return o
	}
	return o.rewriteTexts("", func(name, text, _ string) string { return maskURLOf(name, text) })
}

// URLsUnmasked returns a copy in which each text that is the masked form of the
// one at the same place in stored is replaced by that one. A URL that differs
// in any other way keeps its mask, so a login never moves to another address.
func (o Object) URLsUnmasked(stored Object) Object {
	if !o.mayHold(Masked) {
		return o
	}
	return o.rewriteTexts(stored, func(name, text, before string) string {
		if text == maskLoginOf(name, before) || text == maskURLOf(name, before) {
			return before
		}
		return text
	})
}

// CheckURLs refuses a URL whose mask stands for nothing.
func (o Object) CheckURLs() (err error) {
	if !o.mayHold(Masked) {
		return nil
	}
	o.rewriteTexts("", func(name, text, _ string) string {
		if strings.HasPrefix(text, Masked+"@") || strings.Contains(text, "://"+Masked+"@") || strings.Contains(text, "?"+Masked) {
			err = Invalid.Errorf("The URL in %s is masked, and is not the stored one. Give it in full.", Shorten(name, 80))
		}
		return text
	})
	return err
}

// mayHold is a quick test that is never wrongly false.
func (o Object) mayHold(part string) bool {
	return strings.Contains(string(o), part) || strings.Contains(string(o), `\u00`)
}

// A textChange returns what is to stand in place of a string. name is that of
// the nearest member, and other the string at the same place in a second object.
type textChange func(name, text, other string) string

func (o Object) rewriteTexts(other Object, change textChange) Object {
	return Object(appendChanged(make([]byte, 0, len(o)), "", gjson.Parse(string(o)), gjson.Parse(string(other)), change))
}

// appendChanged appends tree to out, with each string changed.
func appendChanged(out []byte, name string, tree, other gjson.Result, change textChange) []byte {
	switch {
	case tree.IsObject():
		others := map[string]gjson.Result{}
		members(other, func(name string, _, value gjson.Result) { others[name] = value })
		out = append(out, '{')
		members(tree, func(name string, key, value gjson.Result) {
			if out[len(out)-1] != '{' {
				out = append(out, ',')
			}
			out = append(append(out, key.Raw...), ':')
			out = appendChanged(out, name, value, others[name], change)
		})
		return append(out, '}')
	case tree.IsArray():
		others := other.Array()
		out = append(out, '[')
		for i, value := range tree.Array() {
			if i > 0 {
				out = append(out, ',')
			}
			var twin gjson.Result
			if i < len(others) {
				twin = others[i]
			}
			out = appendChanged(out, name, value, twin, change)
		}
		return append(out, ']')
	case tree.Type == gjson.String:
		if changed := change(name, tree.Str, other.Str); changed != tree.Str {
			return append(out, mustEncode(changed)...)
		}
	}
	return append(out, tree.Raw...)
}
