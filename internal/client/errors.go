package client

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// maxMessage is the most of a server's message that is kept, in bytes.
const maxMessage = 4096

// An Error is the server's refusal of a request.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return fmt.Sprintf("%s (HTTP %d)", e.Message, e.Status) }

// locked tells the one conflict that passes by itself from the others, such as
// a duplicate name. Ironic's API has no code for it, only the words.
func (e *Error) locked() bool {
	return e.Status == http.StatusConflict && strings.Contains(e.Message, " is locked")
}

// Unreachable means that no whole reply came. The request may still have had
// its effect.
type Unreachable struct {
	// Server is the scheme, host and port.
	Server string
	Err    error
}

func (e *Unreachable) Error() string { return fmt.Sprintf("no answer from %s: %v", e.Server, e.Err) }
func (e *Unreachable) Unwrap() error { return e.Err }

// parseError reads each of the shapes that Ironic gives an error.
func parseError(status int, body []byte) *Error {
	var outer struct {
		Message json.RawMessage `json:"error_message"`
		Auth    struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	var inner struct {
		Fault       string `json:"faultstring"`
		Description string `json:"description"`
		Title       string `json:"title"`
	}
	// Whatever does not decode stays empty, and the next choice takes its place.
	_ = json.Unmarshal(body, &outer)
	var text string
	if json.Unmarshal(outer.Message, &text) == nil {
		outer.Message = json.RawMessage(text) // Usually JSON again, inside the string.
	}
	_ = json.Unmarshal(outer.Message, &inner)
	message := cmp.Or(inner.Fault, inner.Description, inner.Title, text, outer.Auth.Message, http.StatusText(status), "error")
	if len(message) > maxMessage {
		message = strings.ToValidUTF8(message[:maxMessage], "") + "..."
	}
	return &Error{Status: status, Message: message}
}
