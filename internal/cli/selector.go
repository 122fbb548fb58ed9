package cli

import (
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ingot-metal/ingot/internal/model"
)

const maxCondition = 1024

// A selector is the value of --select: conditions that a node must all meet.
type selector []condition

type condition struct {
	// path is a field of the node, and then keys within it.
	path []string
	// text is the pattern as it was given.
	text    string
	pattern *regexp.Regexp
	negated bool
}

func (sel *selector) addFlag(command *cobra.Command) {
	command.Flags().VarP(sel, "select", "l",
		"take the nodes that match `FIELD=PATTERN` or FIELD!=PATTERN, such as state=available, name=web* or extra.rack=4; repeatable")
}

func (sel *selector) String() string { return "" }
func (sel *selector) Type() string   { return "condition" }

func (sel *selector) Set(text string) error {
	key, pattern, found := strings.Cut(text, "=")
	key, negated := strings.CutSuffix(strings.TrimSpace(key), "!")
	path, pattern := strings.Split(strings.TrimSpace(key), "."), strings.TrimSpace(pattern)
	switch {
	case len(text) > maxCondition:
		return errors.New("the condition is longer than 1024 bytes")
	case !found || slices.Contains(path, "") || strings.Contains(path[0], ",") || strings.HasPrefix(pattern, "="):
		return errors.New("expected FIELD=PATTERN or FIELD!=PATTERN")
	case pattern == "":
		// An unset shell variable must not choose nodes.
		return errors.New("the pattern is empty; FIELD!=* matches a field with no value")
	case regexp.MustCompile(`,\s*[\w.-]+!?=`).MatchString(pattern):
		// Read as one pattern, a negated one would match every node.
		return errors.New("give each condition a --select of its own")
	}
	path[0] = strings.ReplaceAll(strings.ToLower(path[0]), "-", "_")
	if long, ok := map[string]string{"state": "provision_state", "power": "power_state", "trait": "traits"}[path[0]]; ok {
		path[0] = long
	}
	compiled, err := regexp.Compile(globExpression(pattern))
	if err != nil {
		return errors.New("the pattern is not UTF-8 text")
	}
	*sel = append(*sel, condition{path, pattern, compiled, negated})
	return nil
}

// globExpression turns a pattern into a regular expression for a whole value.
func globExpression(pattern string) string {
	expression := strings.NewReplacer(`\*`, ".*", `\?`, ".", `\|`, "|").Replace(regexp.QuoteMeta(pattern))
	return "(?s)^(?:" + expression + ")$"
}

func descend(object model.Object, keys []string) model.Object {
	for _, key := range keys {
		object = object.Object(key)
	}
	return object
}

// values returns the items of a list, or else the one value. It leaves out empty ones.
func (c condition) values(node model.Object) []string {
	last := len(c.path) - 1
	holder, key := descend(node, c.path[:last]), c.path[last]
	values := []string{holder.Text(key)}
	var items []json.RawMessage
	if json.Unmarshal(holder.Raw(key), &items) == nil {
		values = nil
		for _, item := range items {
			values = append(values, model.Object("").With(key, item).Text(key))
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}

// holds takes a list to match if one of its items does. Nothing matches no value.
func (c condition) holds(node model.Object) bool {
	return c.negated != slices.ContainsFunc(c.values(node), c.pattern.MatchString)
}

// find lists the nodes that match. The server refuses a field that does not
// exist, so a misspelt one cannot match every node.
func (sel selector) find(ctx context.Context, s *session, query url.Values) ([]json.RawMessage, error) {
	fields := strings.FieldsFunc(query.Get("fields"), func(r rune) bool { return r == ',' })
	for _, c := range sel {
		if !slices.Contains(fields, c.path[0]) {
			fields = append(fields, c.path[0])
		}
		if c.path[0] == "parent_node" && !query.Has("parent_node") {
			query.Set("include_children", "true")
		}
	}
	if query.Has("fields") {
		query.Set("fields", strings.Join(fields, ","))
	} else if _, err := s.get(ctx, nodesPath+"?limit=1&fields="+url.QueryEscape(strings.Join(fields, ","))); err != nil {
		return nil, err
	}
	nodes, err := s.list(ctx, nodesPath, "nodes", query)
	if err != nil || len(nodes) == 0 {
		return nodes, err
	}
	for _, c := range sel {
		if err := c.check(ctx, s, nodes); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(nodes, func(node json.RawMessage) bool {
		return slices.ContainsFunc(sel, func(c condition) bool { return !c.holds(model.Object(node)) })
	}), nil
}

// check fails if the condition looks like a slip.
func (c condition) check(ctx context.Context, s *session, nodes []json.RawMessage) error {
	if c.unknownKey(nodes) != nil {
		// The command's other filters may have left out the nodes that have the key.
		all, err := s.list(ctx, nodesPath, "nodes", url.Values{"fields": {"uuid," + c.path[0]}})
		if err != nil {
			return err
		}
		if err := c.unknownKey(all); err != nil {
			return err
		}
	}
	return c.misses(nodes)
}
