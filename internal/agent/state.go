package agent

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/ingot-metal/ingot/internal/agent/proto"
)

// state is what a restarted agent must remember. The server reveals the token only once.
type state struct {
	APIURL string `json:"api_url"`
	// Discovered is the server that mDNS named.
	Discovered  string       `json:"discovered"`
	NodeUUID    string       `json:"node_uuid"`
	Config      proto.Config `json:"config"`
	Certificate certificate  `json:"certificate"`

	// After these, the agent never serves commands again.
	LockedDown bool               `json:"locked_down"`
	RescueHash string             `json:"rescue_hash"`
	HostKey    ed25519.PrivateKey `json:"host_key"`
}

// stateFile keeps the state in a file that only its owner can read.
type stateFile struct {
	path    string
	mu      sync.Mutex
	current state
}

func openState(dir, apiURL string) (*stateFile, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make the state folder (see --state-dir): %w", err)
	}
	f := &stateFile{path: filepath.Join(dir, "state.json")}
	data, err := os.ReadFile(f.path)
	if err == nil {
		err = json.Unmarshal(data, &f.current)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s: %w", f.path, err)
	}
	if f.current.APIURL != apiURL { // one server's token is not sent to another
		f.current = state{APIURL: apiURL}
	}
	return f, nil
}

func (f *stateFile) get() state {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.current
}

func (f *stateFile) update(change func(*state)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := f.current
	change(&next)
	data, err := json.Marshal(next)
	if err == nil {
		err = os.WriteFile(f.path+".new", data, 0o600)
	}
	if err == nil {
		err = os.Rename(f.path+".new", f.path)
	}
	if err != nil {
		return fmt.Errorf("save the agent's state: %w", err)
	}
	f.current = next
	return nil
}
