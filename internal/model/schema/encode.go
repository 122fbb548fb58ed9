package schema

import (
	"encoding/json"
	"strconv"
	"time"
	"unicode/utf8"
)

// Null is JSON's null.
const Null = "null"

// appendEscaped appends the inside of a JSON string.
func appendEscaped(b []byte, s string) []byte {
	for i := range len(s) {
		if ch := s[i]; ch < ' ' || ch >= utf8.RuneSelf || ch == '"' || ch == '\\' {
			quoted, _ := json.Marshal(s) // A string can always be encoded.
			return append(b, quoted[1:len(quoted)-1]...)
		}
	}
	return append(b, s...)
}

// AppendText appends a JSON string.
func AppendText(b []byte, s string) []byte {
	b = append(b, '"')
	b = appendEscaped(b, s)
	return append(b, '"')
}

// AppendOptional appends a JSON string, or null if it is empty.
func AppendOptional(b []byte, s string) []byte {
	if s == "" {
		return append(b, Null...)
	}
	return AppendText(b, s)
}

// AppendTime appends a time in Ironic's format, or null if it is zero.
func AppendTime(b []byte, t time.Time) []byte {
	if t.IsZero() {
		return append(b, Null...)
	}
	// The layout RFC3339 has a fast path. Its Z gives way to six digits.
	b = t.UTC().AppendFormat(append(b, '"'), time.RFC3339)
	point := len(b) - 1
	b = strconv.AppendInt(b[:point], int64(1e6+t.Nanosecond()/1e3), 10)
	b[point] = '.'
	return append(b, `+00:00"`...)
}

// AppendJSON appends a value that is known to be encodable.
func AppendJSON(b []byte, v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic("schema: cannot encode a field: " + err.Error())
	}
	return append(b, data...)
}
