package schema

import (
	"strconv"

	"github.com/ingot-metal/ingot/internal/model"
)

// A version is the minor part of an API version 1.N. Those that gate only one
// field or route are written as numbers where it is declared.
const (
	MinVersion = 1
	MaxVersion = 115

	availableState = 2
	NodeNames      = 5
	enrollState    = 11
	Volumes        = 32
	inspectWait    = 39
	GroupNetworks  = 102
	RunbookTraits  = 112
)

// VersionText writes a version as clients do.
func VersionText(version int) string { return "1." + strconv.Itoa(version) }

// Caller is the client of a request.
type Caller interface {
	// May evaluates a rule, named without RulePrefix.
	May(rule string, target Target) bool
	// Find returns the UUID of a record that the caller may know of.
	Find(kind Kind, ident string) (string, error)
}

// View is for whom records are shown and parsed.
type View struct {
	Version int
	// Caller is nil if nothing is withheld. Filters need one.
	Caller Caller
	// BaseURL starts each link, and Ident is how the request's path names its record.
	BaseURL, Ident string
	// Conductor, if set, returns the host that looks after a node, or "".
	Conductor func(*model.Node) string
	// MaskRule, if set, returns an inspection rule with its secrets masked.
	// Without it no conditions or actions are shown.
	MaskRule func(model.InspectionRule) *model.InspectionRule

	linkStart []byte
}

// Unrestricted returns the newest version's view, with no field withheld.
// Secrets are still masked.
func Unrestricted() *View { return &View{Version: MaxVersion} }

func (v *View) may(rule Rule, target Target) bool {
	return v.Caller == nil || v.Caller.May(rule.Name, target)
}

// Needs returns an error if the version is too old for something.
func (v *View) Needs(since int, what string) error {
	if v.Version >= since {
		return nil
	}
	return model.NotAcceptable.Errorf("%s needs API version %s or later; the request used %s.", what, VersionText(since), VersionText(v.Version))
}

// Link is a link in a reply.
type Link struct {
	Href string `json:"href"`
	Rel  string `json:"rel"`
}

// SelfLink returns the one link to a path.
func (v *View) SelfLink(path string) []Link { return []Link{{v.BaseURL + path, "self"}} }

// AppendLinks appends Ironic's two links to a path, whose parts start after /v1.
func (v *View) AppendLinks(b []byte, path ...string) []byte {
	if v.linkStart == nil {
		v.linkStart = appendEscaped([]byte(`{"href":"`), v.BaseURL)
	}
	link := func(prefix, rel string) {
		b = append(b, v.linkStart...)
		b = append(b, prefix...)
		for _, part := range path {
			b = appendEscaped(b, part)
		}
		b = append(b, rel...)
	}
	b = append(b, '[')
	link("/v1", `","rel":"self"},`)
	link("", `","rel":"bookmark"}`)
	return append(b, ']')
}
