package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// note keeps what settle needs to know of an option, known or not.
func (l *loader) note(group, name string) {
	l.namesKeystone = l.namesKeystone || strings.EqualFold(group, "keystone_authtoken")
	l.namesUserFile = l.namesUserFile || strings.EqualFold(group+"."+name, "default.http_basic_auth_user_file")
}

// settle follows the last option. It applies the protections that Ironic has
// without being told, so that the same files never give a more open server.
func (l *loader) settle(files []string) error {
	c := l.config
	switch {
	case c.Default.AuthStrategy != "":
	case l.namesKeystone:
		c.Default.AuthStrategy = "keystone"
	case l.namesUserFile:
		return errors.New("[DEFAULT]http_basic_auth_user_file is set, but no login would be asked for; set [DEFAULT]auth_strategy to http_basic")
	}
	if c.Default.AuthStrategy != "keystone" {
		return nil
	}
	// With Keystone, Ironic reads the policy files that lie beside its configuration.
	for _, file := range files {
		dir := filepath.Dir(file)
		if entries, _ := os.ReadDir(filepath.Join(dir, "policy.d")); len(entries) > 0 {
			return fmt.Errorf("the rules in %s would not be enforced; move them into [oslo_policy]policy_file", filepath.Join(dir, "policy.d"))
		}
		for _, name := range []string{"policy.yaml", "policy.json"} {
			path := filepath.Join(dir, name)
			if _, err := os.Stat(path); c.Policy.File == "" && err == nil {
				c.Policy.File = path
			}
		}
	}
	return nil
}
