package rules

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// piece is a part of a template: plain text, or a reference such as
// {node.properties[cpus]}.
type piece struct {
	// text is the plain text, or the reference as it was written.
	text string
	// root is empty for plain text.
	root string
	keys []string
	// dotted marks one such as {inventory.cpu}. In Ironic only a node has
	// attributes, so it is valid but never resolves.
	dotted bool
}

var (
	referenceStart = regexp.MustCompile(`^\{(node|inventory|plugin_data|item)[.\[}!:]`)
	wholeReference = regexp.MustCompile(`^\{(?:(node)(?:\.(\w+)|\[(\w+)\])|(inventory|plugin_data|item))((?:\[[^\[\]]+\])*)(\.\w+(?:\.\w+|\[[^\[\]]+\])*)?\}`)
	errReference   = errors.New("a reference must look like {node.field[key]}, {inventory[key]}, {plugin_data[key]} or {item[key]}, without a conversion or format")
)

// parseTemplate splits text at its references. Two braces stand for one, and
// braces round anything but a reference are plain text.
func parseTemplate(template string) ([]piece, error) {
	var pieces []piece
	var plain strings.Builder
	flush := func() {
		if plain.Len() > 0 {
			pieces = append(pieces, piece{text: plain.String()})
			plain.Reset()
		}
	}
	// unmatched counts the plain braces that are open, so that JSON stays whole.
	for rest, unmatched := template, 0; rest != ""; {
		switch {
		case strings.HasPrefix(rest, "{{"), strings.HasPrefix(rest, "}}") && unmatched == 0:
			plain.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] == '{' && referenceStart.MatchString(rest):
			m := wholeReference.FindStringSubmatch(rest)
			if m == nil {
				return nil, errReference
			}
			keys := strings.FieldsFunc(m[5], func(r rune) bool { return r == '[' || r == ']' })
			if field := m[2] + m[3]; field != "" {
				keys = slices.Insert(keys, 0, field)
			}
			flush()
			pieces, rest = append(pieces, piece{m[0], m[1] + m[4], keys, m[6] != ""}), rest[len(m[0]):]
		default:
			if rest[0] == '{' {
				unmatched++
			} else if rest[0] == '}' && unmatched > 0 {
				unmatched--
			}
			plain.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	flush()
	return pieces, nil
}

// rewrite returns a copy of value in which change has replaced each string,
// keys included.
func rewrite(value any, change func(string) (any, error)) (any, error) {
	switch value := value.(type) {
	case string:
		return change(value)
	case []any:
		list := make([]any, len(value))
		for i, inner := range value {
			var err error
			if list[i], err = rewrite(inner, change); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		object := make(map[string]any, len(value))
		for key, inner := range value {
			name, err := change(key)
			if err == nil {
				object[text(name)], err = rewrite(inner, change)
			}
			if err != nil {
				return nil, err
			}
		}
		return object, nil
	}
	return value, nil
}

// isFixed reports whether value is known before any machine is inspected.
func isFixed(value any) bool {
	_, err := rewrite(value, func(s string) (any, error) {
		pieces, err := parseTemplate(s)
		if slices.ContainsFunc(pieces, func(p piece) bool { return p.root != "" }) {
			err = errReference
		}
		return s, err
	})
	return err == nil
}
