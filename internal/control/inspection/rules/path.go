package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const (
	// maxDepth is the API's limit on nesting, and maxValue its limit on a body.
	maxDepth = 25
	maxValue = 1 << 20
)

// parsePath reads a JSON pointer, or keys with dots between them.
func parsePath(path string) ([]string, error) {
	keys := strings.Split(path, ".")
	if strings.Contains(path, "/") {
		keys = strings.Split(strings.Trim(path, "/"), "/")
		unescape := strings.NewReplacer("~1", "/", "~0", "~")
		for i, key := range keys {
			keys[i] = unescape.Replace(key)
		}
	}
	if len(keys) > maxDepth || slices.Contains(keys, "") {
		return nil, fmt.Errorf("path must look like /field/key or field.key, with at most %d parts", maxDepth)
	}
	return keys, nil
}

// edit changes one member of an object.
type edit struct {
	// builds makes the objects that are missing on the way to the member.
	builds bool
	change func(parent map[string]any, key string, args arguments) error
}

var (
	setMember = edit{true, func(parent map[string]any, key string, args arguments) error {
		parent[key] = args["value"]
		return nil
	}}
	extendMember = edit{true, func(parent map[string]any, key string, args arguments) error {
		list, ok := parent[key].([]any)
		if !ok && parent[key] != nil {
			return errors.New("what is at the path is not a list")
		}
		added := string(encode(args["value"]))
		if !truth(args["unique"]) || !slices.ContainsFunc(list, func(v any) bool { return string(encode(v)) == added }) {
			parent[key] = append(list, args["value"])
		}
		return nil
	}}
	dropMember = edit{false, func(parent map[string]any, key string, _ arguments) error {
		delete(parent, key)
		return nil
	}}
)

func (e edit) apply(r *run, parent map[string]any, keys []string, args arguments) error {
	size := len(encode(args["value"]))
	if size > maxValue || len(keys)+depth(args["value"]) > maxDepth {
		return fmt.Errorf("a value can be at most %d MiB, and lie at most %d levels deep", maxValue>>20, maxDepth)
	}
	for _, key := range keys[:len(keys)-1] {
		inner, ok := parent[key].(map[string]any)
		switch {
		case !ok && !e.builds:
			return nil
		case !ok && parent[key] != nil:
			return errors.New("the path leads through something that is not an object")
		case !ok:
			inner = map[string]any{}
			parent[key] = inner
		}
		parent = inner
	}
	key := keys[len(keys)-1]
	if err := r.spend((size + len(encode(parent[key]))) * treeCost); err != nil {
		return err
	}
	return e.change(parent, key, args)
}

// editField applies an edit to a record, as a patch of one operation would.
func editField[T any](r *run, table fields[T], rec *T, e edit, args arguments) error {
	keys, err := parsePath(args.text("path"))
	if err != nil {
		return err
	}
	name := keys[0]
	if err := table.writable(name); err != nil {
		return err
	}
	shown := table.show(rec, name)
	if err := r.spend(len(shown) * treeCost); err != nil {
		return err
	}
	record := map[string]any{name: decode(shown)}
	if err := e.apply(r, record, keys, args); err != nil {
		return err
	}
	return table.set(rec, name, encode(record[name]))
}
