package rules

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/ingot-metal/ingot/internal/model"
)

// MaxRules bounds the rules in the file, and those in the database.
const MaxRules = 1000

var yamlLine = regexp.MustCompile(`line \d+`)

// ParseBuiltIn reads and checks a YAML list of rules. Unlike those made through
// the API, they may have any priority, and any text as their uuid.
func (e *Engine) ParseBuiltIn(data []byte) ([]*model.InspectionRule, error) {
	var entries []map[string]any
	if err := yaml.Unmarshal(data, &entries); err != nil {
		// The library's message may quote a password.
		return nil, fmt.Errorf("it is not a YAML list of rules; see %s", cmp.Or(yamlLine.FindString(err.Error()), "line 1"))
	}
	if len(entries) > MaxRules {
		return nil, fmt.Errorf("it has more than %d rules", MaxRules)
	}
	var all []*model.InspectionRule
	for i, entry := range entries {
		rule, err := fromEntry(entry)
		if err == nil {
			err = e.Check(rule)
		}
		if err != nil {
			return nil, fmt.Errorf("rule %d: %w", i+1, err)
		}
		rule.UUID = cmp.Or(rule.UUID, fmt.Sprintf("built-in-%d", i+1))
		all = append(all, rule)
	}
	return all, nil
}

func fromEntry(entry map[string]any) (*model.InspectionRule, error) {
	data, err := json.Marshal(entry)
	if err != nil {
		return nil, errors.New("it holds something that JSON cannot, such as a reference without quotes round it")
	}
	var written struct {
		UUID, Description, Phase string
		Priority                 int
		Sensitive                bool
		Conditions, Actions      []model.RuleClause
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&written); err != nil {
		return nil, err
	}
	return &model.InspectionRule{
		Record: model.Record{UUID: written.UUID}, Description: written.Description, Phase: cmp.Or(written.Phase, model.MainPhase),
		Priority: written.Priority, Sensitive: written.Sensitive, Conditions: written.Conditions, Actions: written.Actions,
	}, nil
}
