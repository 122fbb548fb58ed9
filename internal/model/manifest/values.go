package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/ingot-metal/ingot/internal/model"
)

const (
	// maxDepth leaves room for the request around a value.
	maxDepth = 20
	// maxExpansion and maxGrowth bound what YAML's aliases can make of a file.
	// Each value counts as its length and valueCost more.
	maxExpansion = 2 * MaxBytes
	maxGrowth    = 1000
	valueCost    = 32
)

var (
	errTooDeep  = model.Invalid.Errorf("The value is nested more than %d levels deep.", maxDepth)
	errTooLarge = model.Invalid.Errorf("The file holds too many values, counting what its aliases stand for.")
)

// values turns YAML's nodes into JSON.
type values struct{ budget int }

func valuesOf(text string) values { return values{min(maxGrowth*len(text), maxExpansion)} }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (v *values) spend(n *yaml.Node, depth int) error {
	switch v.budget -= len(n.Value) + valueCost; {
	case depth > maxDepth:
		return errTooDeep
	case v.budget < 0:
		return errTooLarge
	}
	return nil
}

// members returns those of a mapping, with what the key << merges into it.
func (v *values) members(n *yaml.Node, depth int) (map[string]*yaml.Node, error) {
	if n = resolve(n); n.Kind != yaml.MappingNode {
		return nil, model.Invalid.Errorf("Expected keys with values.")
	}
	if err := v.spend(n, depth); err != nil {
		return nil, err
	}
	own, merged := map[string]*yaml.Node{}, []*yaml.Node{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), pair[1]
		switch err := v.spend(key, depth); {
		case err != nil:
			return nil, err
		case key.Kind != yaml.ScalarNode:
			return nil, model.Invalid.Errorf("A key must be text. Put quotes around a value that starts with {.")
		case key.ShortTag() == "!!merge" && resolve(value).Kind == yaml.SequenceNode:
			merged = append(merged, resolve(value).Content...)
		case key.ShortTag() == "!!merge":
			merged = append(merged, value)
		case own[key.Value] != nil:
			return nil, model.Invalid.Errorf("The key %s is given twice.", model.Shorten(key.Value, 80))
		default:
			own[key.Value] = value
		}
	}
	for _, other := range merged {
		more, err := v.members(other, depth+1)
		if err != nil {
			return nil, err
		}
		maps.Copy(more, own)
		own = more
	}
	return own, nil
}

// encode appends a node's JSON. With asText, a number or a boolean stays as typed.
func (v *values) encode(b []byte, n *yaml.Node, asText bool, depth int) (_ []byte, err error) {
	n = resolve(n)
	if err := v.spend(n, depth); err != nil {
		return nil, err
	}
	switch tag := n.ShortTag(); {
	case n.Kind == yaml.SequenceNode:
		b = append(b, '[')
		for i, item := range n.Content {
			if b, err = v.encode(separate(b, i), item, false, depth+1); err != nil {
				return nil, err
			}
		}
		return append(b, ']'), nil
	case n.Kind == yaml.MappingNode:
		members, err := v.members(n, depth)
		if err != nil {
			return nil, err
		}
		b = append(b, '{')
		for i, key := range slices.Sorted(maps.Keys(members)) {
			b = append(append(separate(b, i), quote(key)...), ':')
			if b, err = v.encode(b, members[key], model.IsSecretKey(key), depth+1); err != nil {
				return nil, err
			}
		}
		return append(b, '}'), nil
	case !strings.HasPrefix(tag, "!!"):
		return nil, model.Invalid.Errorf("YAML's tags are not supported. Put quotes around a value that starts with !.")
	case tag == "!!null":
		return append(b, "null"...), nil
	case tag == "!!bool" && !asText:
		return strconv.AppendBool(b, strings.EqualFold(n.Value, "true")), nil
	case (tag == "!!int" || tag == "!!float") && !asText && (plainNumber.MatchString(n.Value) || n.Style == fromJSON):
		return append(b, n.Value...), nil
	}
	return append(b, quote(n.Value)...), nil
}

func separate(b []byte, i int) []byte {
	if i == 0 {
		return b
	}
	return append(b, ',')
}

// fromJSON marks a number that cannot have been meant as text. YAML gives this
// style to no scalar.
const fromJSON = yaml.FlowStyle

// parseJSON gives valid JSON the form of parsed YAML, which knows its lines.
func parseJSON(text string) (*yaml.Node, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	open, line, counted := []*yaml.Node{{}}, 1, 0
	for tokens := 0; len(open) > 1 || len(open[0].Content) == 0; tokens++ {
		token, err := decoder.Token()
		if err != nil {
			return nil, model.Invalid.Errorf("The JSON is not valid.")
		} else if tokens > maxExpansion/valueCost {
			return nil, errTooLarge
		}
		end := int(decoder.InputOffset())
		line, counted = line+strings.Count(text[counted:end], "\n"), end
		n := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Value: fmt.Sprint(token), Tag: "!!str"}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			n.Kind, n.Tag = yaml.MappingNode, "!!map"
		case json.Delim('['):
			n.Kind, n.Tag = yaml.SequenceNode, "!!seq"
		case true, false:
			n.Tag = "!!bool"
		case nil:
			n.Tag = "!!null"
		}
		if _, isNumber := token.(json.Number); isNumber {
			n.Tag, n.Style = "!!float", fromJSON
		}
		parent := open[len(open)-1]
		if parent.Content = append(parent.Content, n); n.Kind != yaml.ScalarNode {
			open = append(open, n)
		}
	}
	return open[0].Content[0], nil
}
