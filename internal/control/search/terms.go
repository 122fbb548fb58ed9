package search

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

// searchedText bounds how much of a description is searched.
const searchedText = 256

// fields are those that a word is looked for in, in the order of valuesOf.
var fields = []string{"name", "state", "driver", "class", "owner", "lessee", "shard", "group", "instance", "rack", "trait", "description"}

func valuesOf(n *model.Node) []string {
	return []string{
		n.Name, string(n.State), n.Driver, n.ResourceClass, n.Owner, n.Lessee, n.Shard, n.ConductorGroup, n.InstanceName, n.Rack(),
		strings.Join(n.Traits, " "), n.Description[:min(len(n.Description), searchedText)],
	}
}

// between parts the values in a card's text. No stored text has it.
const between = "\x00"

// startOfUUID is long enough not to be a part of a name by chance.
var startOfUUID = regexp.MustCompile(`^[0-9a-f]{8}[0-9a-f-]*$`)

// A term is one word of a search.
type term struct {
	word string
	// field is the place in fields of the one that the word names, as in owner:db, or else -1.
	field int
	// node has the word as a MAC address.
	node    string
	maybeID bool
}

func readTerms(reader store.Reader, words []string) ([]term, error) {
	terms := make([]term, len(words))
	for i, word := range words {
		t := term{word: strings.ToLower(strings.ReplaceAll(word, between, "\uFFFD")), field: -1}
		if name, rest, named := strings.Cut(t.word, ":"); named && slices.Contains(fields, name) {
			t.word, t.field = rest, slices.Index(fields, name)
		}
		t.maybeID = t.field < 0 && startOfUUID.MatchString(t.word)
		if mac, err := model.ParseMAC(word); err == nil {
			if port, err := store.Ports.GetBy(reader, "address", mac); err == nil {
				t.node = port.NodeUUID
			} else if !errors.Is(err, model.NotFound) {
				return nil, err
			}
		}
		terms[i] = t
	}
	return terms, nil
}

func (c *card) matches(terms []term) bool {
	for _, t := range terms {
		text := c.text
		if t.field >= 0 {
			for range t.field {
				_, text, _ = strings.Cut(text, between)
			}
			text, _, _ = strings.Cut(text, between)
		}
		byID := t.maybeID && c.hasID(t.word)
		if t.node != c.uuid && !byID && (text == "" || !strings.Contains(text, t.word)) {
			return false
		}
	}
	return true
}

func (c *card) hasID(start string) bool {
	return strings.HasPrefix(c.uuid, start) || (c.instance != uuid.Nil && strings.HasPrefix(c.instance.String(), start))
}

// Match says where a node has a word of the search.
type Match struct {
	Field string `json:"field"`
	Value string `json:"value"`
}

func (t term) explain(n *model.Node) Match {
	for i, value := range valuesOf(n) {
		if (t.field < 0 || t.field == i) && strings.Contains(strings.ToLower(value), t.word) {
			return Match{fields[i], strings.ToValidUTF8(value, "")}
		}
	}
	switch {
	case t.node == n.UUID:
		return Match{"MAC address", t.word}
	case strings.HasPrefix(n.UUID, t.word):
		return Match{"UUID", n.UUID}
	}
	return Match{"instance", n.InstanceUUID}
}
