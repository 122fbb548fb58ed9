package attest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
)

// Key is a public key as the API shows it.
type Key struct {
	ID  string `json:"key_id"`
	PEM string `json:"public_key"`
}

// KeyID is the SHA-256 of the key's 32 bytes.
func KeyID(key ed25519.PublicKey) string { return fmt.Sprintf("%x", sha256.Sum256(key)) }

// Publish returns the form of a key that may be handed out.
func Publish(key ed25519.PublicKey) Key {
	der, _ := x509.MarshalPKIXPublicKey(key) // It fails only for an unknown type.
	return Key{KeyID(key), string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der}))}
}

// ParseKey reads one public key in PEM, or a Key in JSON.
func ParseKey(data []byte) (ed25519.PublicKey, error) {
	var published Key
	if json.Unmarshal(data, &published) == nil {
		data = []byte(published.PEM)
	}
	block, rest := pem.Decode(data)
	switch {
	case block == nil || block.Type != "PUBLIC KEY":
		return nil, errors.New("it holds no public key in PEM")
	case bytes.Contains(rest, []byte("-----BEGIN")):
		return nil, errors.New("it holds more than one key")
	}
	parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
	key, ok := parsed.(ed25519.PublicKey)
	if err != nil || !ok {
		return nil, errors.New("the key is not an Ed25519 public key")
	}
	return key, nil
}
