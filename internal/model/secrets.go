package model

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
)

// Masked stands in for a secret in everything that leaves the server.
const Masked = "******"

var secretWords = []string{
	"password", "passwd", "passphrase", "secret", "token", "admin_pass", "adminpass", "new_pass", "configdrive",
	"private_key", "encrypted_key", "auth_key", "priv_key", "license_key", "kg_key", "sslkey", "keyring", "snmp_community", "image_url",
}

// IsSecretKey reports whether a member of this name holds a secret.
func IsSecretKey(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(key, word) })
}

// Masked returns a copy in which every secret, at any depth, is masked.
func (o Object) Masked() Object {
	// A key can hide from a text search only behind an escape.
	if !IsSecretKey(string(o)) && !strings.Contains(string(o), `\u`) {
		return o
	}
	return NewObject(rewriteSecrets(o.tree(), nil, func(_, _ any) any { return Masked }))
}

// Unmasked returns a copy in which each mask is replaced by the secret at the
// same place in clear. A client may so write back what it read.
func (o Object) Unmasked(clearText Object) Object {
	if !strings.Contains(string(o), Masked) {
		return o
	}
	return NewObject(rewriteSecrets(o.tree(), clearText.tree(), func(value, other any) any {
		if value == Masked && other != nil {
			return other
		}
		return value
	}))
}

// Secrets lists the secret strings that the object holds.
func (o Object) Secrets() []string {
	var found []string
	rewriteSecrets(o.tree(), nil, func(value, _ any) any {
		if text, ok := value.(string); ok && text != "" {
			found = append(found, text)
		}
		return value
	})
	return found
}

func (o Object) tree() any {
	dec := json.NewDecoder(bytes.NewBufferString(o.JSON()))
	dec.UseNumber()
	var tree any
	_ = dec.Decode(&tree) // An Object always holds a valid object.
	return tree
}

// rewriteSecrets replaces each secret in tree by what change makes of it and
// of the value at the same place in other.
func rewriteSecrets(tree, other any, change func(value, other any) any) any {
	switch tree := tree.(type) {
	case map[string]any:
		others, _ := other.(map[string]any)
		// BIOS settings and the like come as {"name": ..., "value": ...}.
		name, _ := tree["name"].(string)
		for key, value := range tree {
			if value != nil && (IsSecretKey(key) || (key == "value" && IsSecretKey(name))) {
				tree[key] = change(value, others[key])
			} else {
				tree[key] = rewriteSecrets(value, others[key], change)
			}
		}
	case []any:
		others, _ := other.([]any)
		for i, value := range tree {
			var twin any
			if i < len(others) {
				twin = others[i]
			}
			tree[i] = rewriteSecrets(value, twin, change)
		}
	}
	return tree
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
	return urlQuery.ReplaceAllString(urlLogin.ReplaceAllString(text, "${1}"+Masked+"@"), "${1}"+Masked)
}
