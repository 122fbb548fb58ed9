package store

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// column ties one field of T to one SQL column. Its values are nil, int64 or
// string, so that they compare with ==. Zero strings and times are NULL.
type column[T any] struct {
	name string
	get  func(*T) any
	// parse is given a value that is not NULL, as text.
	parse func(*T, string) error
	// same, if set, is a cheaper test than comparing what get returns.
	same func(a, b *T) bool
	// opaque columns hold JSON, and cannot be sorted by.
	opaque bool
	// required columns are never NULL.
	required bool
	// sealed columns are encrypted.
	sealed bool
	// quiet columns change without moving updated_at.
	quiet bool
	// unaudited columns are left out of the audit log, as quiet ones are. It shows usual ones only when they change.
	unaudited, usual bool
	// spellNumber, if set, writes a stored number for that log.
	spellNumber func(int64) string
}

func (c *column[T]) unchanged(a, b *T) bool {
	if c.same != nil {
		return c.same(a, b)
	}
	return c.get(a) == c.get(b)
}

func text[T any, S ~string](name string, field func(*T) *S) column[T] {
	return column[T]{
		name: name,
		get: func(t *T) any {
			if *field(t) == "" {
				return nil
			}
			return string(*field(t))
		},
		parse: func(t *T, s string) error {
			*field(t) = S(s)
			return nil
		},
		same: func(a, b *T) bool { return *field(a) == *field(b) },
	}
}

// derived is worked out from other fields, for queries to go by. It is not read back.
func derived[T any, S ~string](name string, of func(*T) S) column[T] {
	c := quiet(text(name, func(t *T) *S { return new(of(t)) }))
	c.same = func(a, b *T) bool { return of(a) == of(b) }
	return c
}

func object[T any](name string, field func(*T) *model.Object) column[T] {
	c := text(name, field)
	c.opaque = true
	return c
}

func number[T any, N ~int | ~int64](name string, field func(*T) *N) column[T] {
	return column[T]{
		name: name,
		get:  func(t *T) any { return int64(*field(t)) },
		parse: func(t *T, s string) error {
			n, err := strconv.ParseInt(s, 10, 64)
			*field(t) = N(n)
			return err
		},
		same: func(a, b *T) bool { return *field(a) == *field(b) },
	}
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

func flag[T any](name string, field func(*T) *bool) column[T] {
	return column[T]{
		name:        name,
		get:         func(t *T) any { return bit(*field(t)) },
		spellNumber: spellFlag,
		parse: func(t *T, s string) error {
			*field(t) = s == "1"
			return nil
		},
	}
}

func optionalFlag[T any](name string, field func(*T) **bool) column[T] {
	return column[T]{
		name: name,
		get: func(t *T) any {
			if *field(t) == nil {
				return nil
			}
			return bit(**field(t))
		},
		spellNumber: spellFlag,
		parse: func(t *T, s string) error {
			*field(t) = new(s == "1")
			return nil
		},
	}
}

func stamp[T any](name string, field func(*T) *time.Time) column[T] {
	return column[T]{
		name: name,
		get: func(t *T) any {
			if field(t).IsZero() {
				return nil
			}
			return field(t).UnixMicro()
		},
		parse: func(t *T, s string) error {
			micros, err := strconv.ParseInt(s, 10, 64)
			*field(t) = time.UnixMicro(micros).UTC()
			return err
		},
		same:        func(a, b *T) bool { return field(a).Equal(*field(b)) },
		spellNumber: spellStamp,
	}
}

// encoded stores a typed value as JSON, and its zero value as NULL.
func encoded[T, V any](name string, field func(*T) *V) column[T] {
	return column[T]{
		name: name, opaque: true,
		get: func(t *T) any {
			if reflect.ValueOf(field(t)).Elem().IsZero() {
				return nil
			}
			data, err := json.Marshal(field(t))
			if err != nil {
				panic(fmt.Sprintf("store: cannot encode %s: %v", name, err))
			}
			return string(data)
		},
		parse: func(t *T, s string) error { return json.Unmarshal([]byte(s), field(t)) },
		same:  func(a, b *T) bool { return reflect.DeepEqual(field(a), field(b)) },
	}
}

func sealed[T any](c column[T]) column[T] {
	c.sealed, c.opaque = true, true
	return c
}

func quiet[T any](c column[T]) column[T] {
	c.quiet = true
	return c
}

func required[T any](c column[T]) column[T] {
	c.required = true
	return c
}
