package rules

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/ingot-metal/ingot/internal/model"
)

// target is what the argument path of an action leads into.
type target int

const (
	elsewhere target = iota
	intoNode
	intoPort
)

type action struct {
	signature
	use    purpose
	target target
	do     func(*run, arguments) error
}

var actions = map[string]action{
	"fail":                  {takes("msg"), toTell, elsewhere, fail},
	"log":                   {takes("msg").and("level"), toTell, elsewhere, logMessage},
	"set-attribute":         {takes("path", "value"), toWrite, intoNode, setMember.onNode},
	"extend-attribute":      {takes("path", "value").and("unique"), toWrite, intoNode, extendMember.onNode},
	"del-attribute":         {takes("path"), toWrite, intoNode, dropMember.onNode},
	"set-port-attribute":    {takes("port_id", "path", "value"), toWrite, intoPort, setMember.onPort},
	"extend-port-attribute": {takes("port_id", "path", "value").and("unique"), toWrite, intoPort, extendMember.onPort},
	"del-port-attribute":    {takes("port_id", "path"), toWrite, intoPort, dropMember.onPort},
	"set-plugin-data":       {takes("path", "value"), toWrite, elsewhere, setMember.onPluginData},
	"extend-plugin-data":    {takes("path", "value").and("unique"), toWrite, elsewhere, extendMember.onPluginData},
	"unset-plugin-data":     {takes("path"), toWrite, elsewhere, dropMember.onPluginData},
	"set-capability":        {takes("name", "value"), toWrite, elsewhere, changeCapability},
	"unset-capability":      {takes("name"), toWrite, elsewhere, changeCapability},
	"add-trait":             {takes("name"), toWrite, elsewhere, addTrait},
	"remove-trait":          {takes("name"), toWrite, elsewhere, removeTrait},
}

func parseAction(clause model.RuleClause) (action, error) {
	switch {
	case clause.Op == "api-call":
		return action{}, errors.New("api-call is not supported: Ingot sends no request to a URL that a rule names")
	case clause.Multiple != "":
		return action{}, errors.New("only a condition can have multiple")
	}
	return choose("action", clause.Op, actions)
}

func (r *run) act(clause model.RuleClause) error {
	a, err := parseAction(clause)
	if err != nil {
		return err
	}
	return r.each(clause, a.signature, a.use, func(args arguments) error { return a.do(r, args) })
}

func message(args arguments) string {
	return model.Redact(model.Shorten(args.text("msg"), model.MaxMessage))
}

func fail(_ *run, args arguments) error { return errors.New(message(args)) }

func parseLevel(level string) (slog.Level, error) {
	return choose("level", strings.ToLower(level), map[string]slog.Level{
		"debug": slog.LevelDebug, "info": slog.LevelInfo, "warning": slog.LevelWarn, "error": slog.LevelError, "critical": slog.LevelError,
	})
}

func logMessage(r *run, args arguments) (err error) {
	level, said := slog.LevelInfo, message(args)
	if args["level"] != nil {
		if level, err = parseLevel(args.text("level")); err != nil {
			return err
		}
	}
	if r.rule.Sensitive {
		said = model.Masked
	}
	r.Log.Log(context.Background(), level, "inspection rule", "rule", r.rule.UUID, "node", r.Node.UUID, "message", said)
	// This keeps the rules to a thousand lines an inspection.
	return r.spend(maxWork / 1000)
}

func (e edit) onNode(r *run, args arguments) error {
	return editField(r, r.nodeFields(), r.Node, e, args)
}

func (e edit) onPort(r *run, args arguments) error {
	id, _ := model.ParseUUID(args.text("port_id"))
	mac, _ := model.ParseMAC(args.text("port_id"))
	i := slices.IndexFunc(r.Ports, func(p *model.Port) bool { return p.UUID == id || p.Address == mac })
	if i < 0 {
		return errors.New("port_id is not the UUID or MAC address of a port of this node")
	}
	return editField(r, portFields(), r.Ports[i], e, args)
}

func (e edit) onPluginData(r *run, args arguments) error {
	keys, err := parsePath(args.text("path"))
	if err != nil {
		return err
	}
	return e.apply(r, r.pluginData.(map[string]any), keys, args)
}

func changeCapability(r *run, args arguments) error {
	n := r.Node
	if err := r.spend(len(n.Properties) * treeCost); err != nil {
		return err
	}
	name, value := args.text("name"), ""
	if _, ok := args["value"]; ok {
		value = args.text("value")
	}
	// A comma from the machine's own data would add capabilities.
	if name == "" || len(name)+len(value) > 1024 || strings.ContainsAny(name, ",:") || strings.Contains(value, ",") {
		return errors.New("a capability needs a name without a colon, and can hold no comma and at most 1024 bytes")
	}
	SetCapabilities(n, map[string]string{name: value})
	return nil
}

// SetCapabilities changes some of a node's capabilities; an empty value
// removes one.
func SetCapabilities(n *model.Node, changes map[string]string) {
	capabilities := model.Capabilities(n.Properties)
	changed := false
	for name, value := range changes {
		changed = changed || capabilities[name] != value
		if capabilities[name] = value; value == "" {
			delete(capabilities, name)
		}
	}
	if !changed {
		return
	}
	var pairs []string
	for name, value := range capabilities {
		pairs = append(pairs, name+":"+value)
	}
	slices.Sort(pairs)
	n.Properties = n.Properties.With("capabilities", strings.Join(pairs, ","))
}

func addTrait(r *run, args arguments) error {
	n := r.Node
	n.Traits = slices.Compact(slices.Sorted(slices.Values(append(slices.Clone(n.Traits), args.text("name")))))
	return r.spend(len(n.Traits) * callCost)
}

func removeTrait(r *run, args arguments) error {
	n, name := r.Node, args.text("name")
	n.Traits = slices.DeleteFunc(slices.Clone(n.Traits), func(trait string) bool { return trait == name })
	return r.spend(len(n.Traits) * callCost)
}
