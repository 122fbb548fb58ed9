package store

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/ingot-metal/ingot/internal/model"
)

// column ties one field of T to one SQL column. Its values are nil, int64 or
// string, so that they compare with ==. Zero strings and times are NULL.
type column[T any] struct {
	name string
	get  func(*T) any
	set  func(*T, any) error
	// same, if set, is a cheaper test than comparing what get returns.
	same func(a, b *T) bool
	// opaque columns hold JSON, and cannot be sorted by.
	opaque bool
	// sealed columns are encrypted.
	sealed bool
	// quiet columns change without moving updated_at.
	quiet bool
}

func (c column[T]) unchanged(a, b *T) bool {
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
		set: func(t *T, v any) error {
			s, _ := v.(string)
			*field(t) = S(s)
			return nil
		},
		same: func(a, b *T) bool { return *field(a) == *field(b) },
	}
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
		set: func(t *T, v any) error {
			n, _ := v.(int64)
			*field(t) = N(n)
			return nil
		},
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
		name: name,
		get:  func(t *T) any { return bit(*field(t)) },
		set: func(t *T, v any) error {
			*field(t) = v == int64(1)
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
		set: func(t *T, v any) error {
			if v != nil {
				*field(t) = new(v == int64(1))
			}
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
		set: func(t *T, v any) error {
			if micros, ok := v.(int64); ok {
				*field(t) = time.UnixMicro(micros).UTC()
			}
			return nil
		},
		same: func(a, b *T) bool { return field(a).Equal(*field(b)) },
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
		set: func(t *T, v any) error {
			if data, ok := v.(string); ok {
				return json.Unmarshal([]byte(data), field(t))
			}
			return nil
		},
		same: func(a, b *T) bool { return reflect.DeepEqual(field(a), field(b)) },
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
