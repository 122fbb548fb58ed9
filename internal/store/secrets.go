package store

import (
	"encoding/json"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// SecretField is a field of a node whose members may hold secrets. Each such
// member is sealed whole, apart from the node's row.
type SecretField string

// The fields that hold secrets.
const (
	DriverInfo   SecretField = "driver_info"
	InstanceInfo SecretField = "instance_info"
	agentField   SecretField = "agent"
)

const tokenName = "token"

func secretPlace(nodeUUID string, field SecretField, name string) string {
	return "secrets/" + nodeUUID + "/" + string(field) + "/" + name
}

// Reveal returns a field of a node with its secrets in clear.
func (r Reader) Reveal(nodeUUID string, field SecretField, masked model.Object) (model.Object, error) {
	if !strings.Contains(string(masked), model.Masked) {
		return masked, nil
	}
	secrets, err := r.secrets(nodeUUID, field)
	if err != nil {
		return "", err
	}
	return masked.Unmasked(model.NewObject(secrets)), nil
}

func (r Reader) secrets(nodeUUID string, field SecretField) (map[string]json.RawMessage, error) {
	found := map[string]json.RawMessage{}
	const text = `SELECT name, sealed FROM secrets WHERE node_uuid = ? AND field = ?`
	return found, r.each(text, []any{nodeUUID, string(field)}, func(next row) (err error) {
		var name string
		var box []byte
		if err = next.Scan(&name, &box); err == nil {
			found[name], err = r.store.sealer.open(secretPlace(nodeUUID, field, name), box)
		}
		return err
	})
}

// sealMembers stores the secrets of next, in which a mask means "as before".
func (tx *Tx) sealMembers(nodeUUID string, field SecretField, old, next model.Object) error {
	if old == next {
		return nil
	}
	before, now := old.Members(), next.Members()
	for name, raw := range now {
		if raw == before[name] {
			delete(before, name)
			continue
		}
		if !model.IsSecretKey(name) && !model.MayHoldSecret(raw) {
			continue
		}
		member := model.NewObject(map[string]json.RawMessage{name: json.RawMessage(raw)})
		if !strings.Contains(string(member.Masked()), model.Masked) {
			continue
		}
		if !storable(name) {
			return model.Invalid.Errorf("a key of %s must not hold a NUL character", field)
		}
		member, err := tx.Reveal(nodeUUID, field, member)
		if err != nil {
			return err
		}
		if err := tx.putSecret(nodeUUID, field, name, member.Fields()[name]); err != nil {
			return err
		}
		delete(before, name)
	}
	for name, raw := range before {
		if strings.Contains(raw, model.Masked) {
			if err := tx.dropSecret(nodeUUID, field, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (tx *Tx) putSecret(nodeUUID string, field SecretField, name string, plain []byte) error {
	return tx.exec(`INSERT INTO secrets (node_uuid, field, name, sealed) VALUES (?, ?, ?, ?)
		ON CONFLICT (node_uuid, field, name) DO UPDATE SET sealed = excluded.sealed`,
		nodeUUID, string(field), name, tx.store.sealer.seal(secretPlace(nodeUUID, field, name), plain))
}

func (tx *Tx) dropSecret(nodeUUID string, field SecretField, name string) error {
	return tx.exec(`DELETE FROM secrets WHERE node_uuid = ? AND field = ? AND name = ?`, nodeUUID, string(field), name)
}

// SetAgentToken keeps the token until the node's agent session ends.
func (tx *Tx) SetAgentToken(nodeUUID, token string) error {
	return tx.putSecret(nodeUUID, agentField, tokenName, []byte(token))
}

// AgentToken returns the token of the node's agent, or "" if it has none.
func (r Reader) AgentToken(nodeUUID string) (string, error) {
	secrets, err := r.secrets(nodeUUID, agentField)
	return string(secrets[tokenName]), err
}
