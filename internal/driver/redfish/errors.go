package redfish

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/ingot-metal/ingot/internal/driver"
	"github.com/ingot-metal/ingot/internal/model"
)

const (
	maxQuoteRunes  = 400
	outcomeUnknown = "the BMC may have carried it out, so it was not sent again"
)

// passingRefusals name the messages by which a BMC says "not now": iLO's two
// during POST, and iDRAC's while it starts.
var passingRefusals = []string{"UnableToModifyDuringSystemPOST", "InvalidOperationForSystemState", "SYS518"}

// fault is a request that got no answer.
type fault struct {
	text string
	// connected is false only if the request surely never left.
	connected bool
	// cause is the context's error, if that is what ended the request.
	cause error
	// unsure marks a write that may have been carried out.
	unsure bool
}

func (f *fault) Error() string { return f.text }
func (f *fault) Unwrap() error { return f.cause }

func (f *fault) Is(target error) bool { return f.unsure && target == driver.ErrUnsure }

func unanswered(err error) bool {
	_, ok := errors.AsType[*fault](err)
	return ok
}

var errNotShown = errors.New("does not show it")

// refusal is an answer with an error status.
type refusal struct {
	text   string
	status int
	ids    string
	// said is the BMC's own words, fit to be shown.
	said string
	// body is the reply, to be searched but never shown.
	body string
	// passing means that the BMC did nothing and may accept the request later.
	passing bool
	unsure  bool
}

func (r *refusal) Error() string { return r.text }

func (r *refusal) Is(target error) bool { return r.unsure && target == driver.ErrUnsure }

func refusalOf(err error) (*refusal, bool) { return errors.AsType[*refusal](err) }

func hasStatus(err error, statuses ...int) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && slices.Contains(statuses, r.status)
}

func mentions(err error, messageID string) bool {
	r, ok := errors.AsType[*refusal](err)
	return ok && strings.Contains(r.ids, messageID)
}

// absent reports that the BMC lacks a resource, though it may link to it.
func absent(err error) bool { return hasStatus(err, http.StatusNotFound, http.StatusNotImplemented) }

// lacking is absent for a feature that may also want a licence.
func lacking(err error) bool { return absent(err) || mentions(err, "License") }

func (l *login) newRefusal(req request, status int, body []byte) *refusal {
	ids, said := parseMessages(body)
	r := &refusal{status: status, ids: ids, said: l.quote(said), body: string(body)}
	r.passing = slices.ContainsFunc(passingRefusals, func(id string) bool { return strings.Contains(ids, id) })
	r.text = fmt.Sprintf("the BMC answered %s %s with %d %s", req.method, l.quote(req.path), status, http.StatusText(status))
	if said != "" {
		r.text += ": " + r.said
	}
	switch {
	case r.passing:
	case status == http.StatusTooManyRequests, status == http.StatusServiceUnavailable && !req.changesMachine():
		r.passing = true
	case status/100 == 5 && req.changesMachine():
		r.text += "; " + outcomeUnknown
		r.unsure = status != http.StatusNotImplemented
	}
	return r
}

// conceal keeps secrets that were sent to a BMC out of its error.
func conceal(err error, secrets ...string) error {
	if err == nil {
		return nil
	}
	return model.KindOf(err).Errorf("%s", model.Redact(err.Error(), secrets...))
}

type message struct {
	ID   string `json:"MessageId"`
	Text string `json:"Message"`
	// MessageSeverity has replaced Severity.
	Severity, MessageSeverity string
}

func (m message) severity() string { return cmp.Or(m.MessageSeverity, m.Severity) }

func (m message) troubled() bool { return m.severity() == "Warning" || m.severity() == "Critical" }

// parseMessages returns the message ids and the words of a Redfish error body.
func parseMessages(body []byte) (ids, said string) {
	type complaint struct {
		Code, Message string
		Extended      json.RawMessage `json:"@Message.ExtendedInfo"`
	}
	var document struct {
		Error complaint
		// Some BMCs leave out the wrapper.
		complaint
	}
	_ = json.Unmarshal(body, &document) // Whatever does parse is worth having.
	if document.Error.Message == "" && document.Error.Code == "" && document.Error.Extended == nil {
		document.Error = document.complaint
	}
	var messages []message
	if json.Unmarshal(document.Error.Extended, &messages) != nil {
		// Some BMCs send one object in place of the list.
		messages = make([]message, 1)
		_ = json.Unmarshal(document.Error.Extended, &messages[0])
	}
	names, texts := []string{document.Error.Code}, []string{}
	for _, m := range messages {
		names = append(names, m.ID)
		if text := cmp.Or(m.Text, m.ID); text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(names, " "), cmp.Or(strings.Join(texts, " "), document.Error.Message)
}

// quote makes text from the BMC fit for an error: short, on one line, and
// without the secrets that a BMC may echo.
func (l *login) quote(text string) string {
	if l.token != "" {
		text = strings.ReplaceAll(text, l.token, "***")
	}
	if l.password != "" {
		escaped, _ := json.Marshal(l.password) // A string always encodes.
		basic := base64.StdEncoding.EncodeToString([]byte(l.username + ":" + l.password))
		text = strings.NewReplacer(basic, "***", string(escaped[1:len(escaped)-1]), "***", l.password, "***").Replace(text)
	}
	text = driver.ConcealKeys(text)
	var out []rune
	for _, r := range text {
		if len(out) == maxQuoteRunes {
			return string(out) + "…"
		}
		if !unicode.IsPrint(r) {
			r = ' '
		}
		out = append(out, r)
	}
	return string(out)
}
