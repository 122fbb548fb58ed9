package config

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// maxNumber keeps any count of seconds within a time.Duration.
const maxNumber = 1e9

// option is one field of a Config.
type option struct {
	group, name string
	tag         reflect.StructTag
	// field points into the Config.
	field any
}

func (o option) String() string { return "[" + o.group + "]" + o.name }

func (c *Config) options() []option {
	all := optionsOf(reflect.ValueOf(c).Elem())
	for _, extension := range c.extensions {
		all = append(all, optionsOf(reflect.ValueOf(extension).Elem())...)
	}
	return all
}

func optionsOf(groups reflect.Value) []option {
	var all []option
	for group, members := range groups.Fields() {
		if !group.IsExported() {
			continue
		}
		if group.Anonymous {
			all = append(all, optionsOf(members)...)
			continue
		}
		all = append(all, membersOf(group.Tag.Get("group"), members)...)
	}
	return all
}

func membersOf(group string, members reflect.Value) []option {
	var all []option
	for field, value := range members.Fields() {
		if field.Anonymous {
			all = append(all, membersOf(group, value)...)
			continue
		}
		all = append(all, option{group, field.Tag.Get("option"), field.Tag, value.Addr().Interface()})
	}
	return all
}

func (o option) is(group, name string) bool {
	return strings.EqualFold(o.String(), "["+group+"]"+name)
}

// aliases returns the option's older names. One without a group is in its own.
func (o option) aliases() []option {
	var all []option
	for _, alias := range list(o.tag.Get("alias")) {
		group, name, elsewhere := strings.Cut(alias, ".")
		if !elsewhere {
			group, name = o.group, alias
		}
		all = append(all, option{group: group, name: name})
	}
	return all
}

func (o option) answersTo(group, name string) bool {
	return o.is(group, name) || slices.ContainsFunc(o.aliases(), func(alias option) bool { return alias.is(group, name) })
}

// Defaults returns the settings that hold when nothing is configured.
// Each extension is a struct of further groups, tagged as Config is.
func Defaults(extensions ...any) *Config {
	c := &Config{}
	for _, extension := range extensions {
		c.extensions = append(c.extensions, reflect.New(reflect.TypeOf(extension)).Interface())
	}
	for _, o := range c.options() {
		if text, ok := o.tag.Lookup("default"); ok {
			if err := o.set(text); err != nil {
				panic(fmt.Sprintf("config: bad default of %s: %v", o, err))
			}
		}
	}
	return c
}

// Extension returns the values of the groups in T. If c was made without that
// extension, they are its defaults.
func Extension[T any](c *Config) T {
	for _, extension := range c.extensions {
		if values, ok := extension.(*T); ok {
			return *values
		}
	}
	var zero T
	return Extension[T](Defaults(zero))
}

// set reads one value. Maps gather the entries of repeated values.
func (o option) set(text string) (err error) {
	text = unquote(strings.TrimSpace(text))
	switch field := o.field.(type) {
	case *string:
		if o.tag.Get("repeat") != "" && *field != "" {
			text = *field + "\n" + text
		}
		*field, err = o.choice(text)
	case *bool:
		*field, err = model.ParseBool(text)
	case *int:
		*field, err = o.whole(text)
	case **int:
		if *field = nil; text != "" {
			*field = new(int)
			**field, err = o.whole(text)
		}
	case *time.Duration:
		*field, err = o.seconds(text)
	case *Delay:
		least, most, isRange := strings.Cut(text, ",")
		if !isRange {
			most = least
		}
		if field.Least, err = o.seconds(least); err == nil {
			field.Most, err = o.seconds(most)
		}
		if err == nil && field.Most < field.Least {
			err = fmt.Errorf("the range %q runs backwards", text)
		}
	case *[]string:
		*field = list(text)
		if o.tag.Get("items") == "steps" {
			for _, id := range *field {
				err = errors.Join(err, model.CheckStepID(id))
			}
		}
	case *[]int:
		*field = make([]int, len(list(text)))
		for i, item := range list(text) {
			if (*field)[i], err = o.whole(item); err != nil {
				break
			}
		}
	case *map[string]string:
		err = addPairs(field, text, func(s string) (string, error) { return s, nil })
	case *map[string]int:
		err = addPairs(field, text, o.whole)
	default:
		panic(fmt.Sprintf("config: %s has a type that cannot be read", o))
	}
	return err
}

func unquote(text string) string {
	if len(text) >= 2 && (text[0] == '"' || text[0] == '\'') && text[len(text)-1] == text[0] {
		return text[1 : len(text)-1]
	}
	return text
}

func (o option) choice(text string) (string, error) {
	choices := list(o.tag.Get("choices"))
	if len(choices) == 0 {
		return text, nil
	}
	if !slices.Contains(choices, strings.ToLower(text)) {
		return "", fmt.Errorf("%q is not supported; choose from %s", text, model.Join(choices))
	}
	return strings.ToLower(text), nil
}

func (o option) number(text string) (float64, error) {
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	least, _ := strconv.ParseFloat(o.tag.Get("min"), 64)
	if err != nil || math.IsNaN(n) || n < least || n > maxNumber {
		return 0, fmt.Errorf("%q is not a number from %v to %d", text, least, int(maxNumber))
	}
	return n, nil
}

func (o option) whole(text string) (int, error) {
	n, err := o.number(text)
	if err == nil && n != math.Trunc(n) {
		err = fmt.Errorf("%q is not a whole number", text)
	}
	return int(n), err
}

func (o option) seconds(text string) (time.Duration, error) {
	n, err := o.number(text)
	return time.Duration(n * float64(time.Second)), err
}

func list(text string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func addPairs[V any](into *map[string]V, text string, parse func(string) (V, error)) error {
	pairs := map[string]V{}
	maps.Copy(pairs, *into)
	for _, pair := range list(text) {
		key, text, ok := strings.Cut(pair, ":")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return errors.New("write each entry as key:value, with commas between")
		}
		value, err := parse(strings.TrimSpace(text))
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		pairs[key] = value
	}
	*into = pairs
	return nil
}

// Reference describes every option in Markdown.
func Reference(extensions ...any) string {
	var b strings.Builder
	group := ""
	for _, o := range Defaults(extensions...).options() {
		if o.group != group {
			group = o.group
			fmt.Fprintf(&b, "\n## [%s]\n\n| Option | Default | Meaning |\n|---|---|---|\n", group)
		}
		fallback, doc := o.tag.Get("default"), o.tag.Get("doc")
		if _, isFlag := o.field.(*bool); isFlag && fallback == "" {
			fallback = "false"
		}
		if fallback != "" {
			fallback = "`" + fallback + "`"
		}
		if choices := o.tag.Get("choices"); choices != "" {
			doc += " One of " + model.Join(list(choices)) + "."
		}
		for _, alias := range o.aliases() {
			doc += " Also `" + alias.String() + "`."
		}
		fmt.Fprintf(&b, "| `%s` | %s | %s |\n", o.name, fallback, doc)
	}
	return b.String()
}
