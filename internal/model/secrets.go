package model

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Masked stands in for a secret in everything that leaves the server.
const Masked = "******"

// NextPasswordSuffix makes, of the key of a BMC's password, that of the one which is about to replace it.
const NextPasswordSuffix = "_next"

var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "token", "admin_pass", "adminpass", "new_pass", "configdrive", "os_user_data",
	"private_key", "encrypted_key", "auth_key", "priv_key", "license_key", "kg_key", "sslkey", "keyring", "snmp_community", "image_url",
	"opal_psid",
}

// beginsSecretWord marks the first two letters of each, so that one pass finds them in a long text.
var beginsSecretWord = func() (pairs [256][256]bool) {
	for _, word := range secretWords {
		pairs[word[0]][word[1]] = true
	}
	return pairs
}()

// IsSecretKey reports whether a member of this name holds a secret.
func IsSecretKey(key string) bool {
	key = strings.ToLower(key)
	for i := range len(key) - 1 {
		if beginsSecretWord[key[i]][key[i+1]] && slices.ContainsFunc(secretWords, func(word string) bool { return strings.HasPrefix(key[i:], word) }) {
			return true
		}
	}
	return false
}

const quotedMask = `"` + Masked + `"`

// MayHoldSecret is a quick test of JSON text that is never wrongly false.
func MayHoldSecret(text string) bool {
	// A key can hide from a text search only behind an escape.
	return IsSecretKey(text) || strings.Contains(text, `\u`)
}

// Masked returns a copy in which every secret, at any depth, is masked.
func (o Object) Masked() Object {
	return o.rewrite("", func(_, _ gjson.Result) string { return quotedMask })
}

// Shown returns a copy that is fit for a reply, with secrets and URLs masked.
func (o Object) Shown() Object { return o.Masked().URLsMasked() }

// Unmasked returns a copy in which each mask is replaced by the secret at the
// same place in clear. A client may so write back what it read.
func (o Object) Unmasked(clearText Object) Object {
	if !strings.Contains(string(o), Masked) {
		return o
	}
	return o.URLsUnmasked(clearText).rewrite(clearText, func(value, other gjson.Result) string {
		if value.Str == Masked && other.Type != gjson.Null {
			return other.Raw
		}
		return value.Raw
	})
}

// Secrets lists the secret strings that the object holds.
func (o Object) Secrets() []string {
	var found []string
	o.rewrite("", func(value, _ gjson.Result) string {
		if value.Str != "" {
			found = append(found, unquote(value.Raw))
		}
		return value.Raw
	})
	return found
}

// A secretChange returns the JSON that is to stand in place of a secret. other
// is the value at the same place in a second object.
type secretChange func(value, other gjson.Result) string

func (o Object) rewrite(other Object, change secretChange) Object {
	if !MayHoldSecret(string(o)) {
		return o
	}
	return Object(rewriteSecrets(make([]byte, 0, len(o)), gjson.Parse(string(o)), gjson.Parse(string(other)), change))
}

// rewriteSecrets appends tree to out, with each secret changed.
func rewriteSecrets(out []byte, tree, other gjson.Result, change secretChange) []byte {
	separate := func(opening byte) {
		if out[len(out)-1] != opening {
			out = append(out, ',')
		}
	}
	switch {
	case tree.IsObject():
		others := map[string]gjson.Result{}
		members(other, func(name string, _, value gjson.Result) { others[name] = value })
		// BIOS settings and the like come as {"name": ..., "value": ...}.
		namesSecret := false
		members(tree, func(name string, _, value gjson.Result) {
			namesSecret = namesSecret || (name == "name" && IsSecretKey(value.Str))
		})
		out = append(out, '{')
		members(tree, func(name string, key, value gjson.Result) {
			separate('{')
			out = append(append(out, key.Raw...), ':')
			if value.Type != gjson.Null && (IsSecretKey(name) || (name == "value" && namesSecret)) {
				out = append(out, change(value, others[name])...)
			} else {
				out = rewriteSecrets(out, value, others[name], change)
			}
		})
		return append(out, '}')
	case tree.IsArray():
		var others []gjson.Result
		if other.IsArray() {
			others = other.Array()
		}
		out = append(out, '[')
		for i, value := range tree.Array() {
			var twin gjson.Result
			if i < len(others) {
				twin = others[i]
			}
			separate('[')
			out = rewriteSecrets(out, value, twin, change)
		}
		return append(out, ']')
	}
	return append(out, tree.Raw...)
}

var (
	urlLogin = regexp.MustCompile(`(\w+://)[^/\s"']*@`)
	urlQuery = regexp.MustCompile(`(\w+://[^\s"'?]*\?)[^\s"']+`)
)

// Redact removes the given secrets, and the logins and queries of URLs, from
// text that a device or a library wrote.
func Redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		// Masking every "a" would garble the text and give the secret away.
		if len(secret) >= 4 {
			text = strings.ReplaceAll(text, secret, Masked)
		}
	}
	if !strings.Contains(text, "://") || !strings.ContainsAny(text, "@?") {
		return text
	}
	return urlQuery.ReplaceAllString(urlLogin.ReplaceAllString(text, "${1}"+Masked+"@"), "${1}"+Masked)
}
