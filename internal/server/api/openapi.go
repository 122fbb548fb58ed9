package api

import (
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ingot-metal/ingot/internal/server/auth/policy"
)

// The OpenAPI document is made from the routes and the field tables, so it
// cannot drift from them. It describes the newest version.

type schema struct {
	Ref         string             `json:"$ref,omitempty"`
	Type        string             `json:"type,omitempty"`
	Nullable    bool               `json:"nullable,omitempty"`
	Description string             `json:"description,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Items       *schema            `json:"items,omitempty"`
	Open        *bool              `json:"additionalProperties,omitempty"`
}

type payload struct {
	Description string               `json:"description,omitempty"`
	Content     map[string]mediaType `json:"content,omitempty"`
}

type mediaType struct {
	Schema *schema `json:"schema"`
}

type parameter struct {
	Name        string  `json:"name"`
	In          string  `json:"in"`
	Required    bool    `json:"required,omitempty"`
	Description string  `json:"description,omitempty"`
	Schema      *schema `json:"schema"`
}

type operation struct {
	Summary    string                `json:"summary"`
	Since      string                `json:"x-since"`
	Rule       string                `json:"x-rule,omitempty"`
	Security   []map[string][]string `json:"security"`
	Parameters []parameter           `json:"parameters"`
	Body       *payload              `json:"requestBody,omitempty"`
	Responses  map[string]payload    `json:"responses"`
}

// describer is a resource, whatever its type of record.
type describer interface {
	name() string
	// describe gives the schema of the fields that have some access; of all that are shown, for 0.
	describe(c *call, how access) *schema
	listParameters() parameters
}

func (r route) giving(d describer) route {
	r.shape = d
	return r
}

func (r route) listing(d describer) route {
	r.shape, r.lists = d, true
	return r
}

func (r *resource[T]) name() string { return r.plural }

func (r *resource[T]) describe(c *call, how access) *schema {
	s := &schema{Type: "object", Open: new(false), Properties: map[string]*schema{}}
	if how == 0 {
		s.Properties["links"] = ofType("array")
	}
	for _, f := range r.fields {
		if (how == 0 && f.standsFor != "") || (how != 0 && f.access&how == 0) {
			continue
		}
		kind := f.kind
		if kind == "" {
			kind = map[byte]string{'{': "object", '[': "array", '"': "string", 'f': "boolean", 't': "boolean", '0': "integer"}[f.show(nil, c, new(T))[0]]
		}
		property := ofType(kind)
		property.Nullable, property.Description = true, since(f.since)
		s.Properties[f.name] = property
		if how != 0 && f.required && !slices.ContainsFunc(r.fields, func(other field[T]) bool { return other.standsFor == f.name }) {
			s.Required = append(s.Required, f.name)
		}
	}
	return s
}

func since(version int) string {
	if version <= minVersion {
		return ""
	}
	return "Since " + versionText(version) + "."
}

func ofType(kind string) *schema {
	switch kind {
	case "array":
		return &schema{Type: kind, Items: &schema{}}
	case "any":
		return &schema{}
	}
	return &schema{Type: kind}
}

// objectOf reads a list of members in the catalogue's notation.
func objectOf(members string) *schema {
	s := &schema{Type: "object", Properties: map[string]*schema{}}
	for member := range strings.FieldsSeq(members) {
		name, kind, typed := strings.Cut(member, ":")
		if !typed {
			kind = "string"
		}
		s.Properties[name] = ofType(kind)
	}
	return s
}

func asJSON(description string, s *schema) *payload {
	return &payload{description, map[string]mediaType{"application/json": {s}}}
}

var pathParameter = regexp.MustCompile(`\{(\w+)\}`)

func (r route) describe(c *call, schemas map[string]*schema) operation {
	op := operation{Summary: r.summary, Since: versionText(max(r.since, minVersion)), Security: []map[string][]string{}}
	if r.audience == operators {
		op.Security = []map[string][]string{{"basic": {}}, {}}
	}
	if r.rule != "" && r.rule != byRecord {
		op.Rule = policy.Prefix + r.rule
	}
	op.Parameters = []parameter{{Name: versionHeader, In: "header", Description: "1.1 by default, or latest.", Schema: ofType("string")}}
	for _, match := range pathParameter.FindAllStringSubmatch(r.path, -1) {
		op.Parameters = append(op.Parameters, parameter{Name: match[1], In: "path", Required: true, Schema: ofType("string")})
	}
	if r.body != "" {
		op.Body = asJSON("", objectOf(r.body))
	}
	success := &payload{Description: http.StatusText(r.status)}
	if r.shape != nil {
		name := r.shape.name()
		schemas[name] = r.shape.describe(c, 0)
		reply := &schema{Ref: "#/components/schemas/" + name}
		switch {
		case r.lists:
			reply = &schema{Type: "object", Properties: map[string]*schema{name: {Type: "array", Items: reply}, "next": ofType("string")}}
			allowed := r.shape.listParameters()
			for _, name := range allowed.names() {
				op.Parameters = append(op.Parameters, parameter{Name: name, In: "query", Description: since(allowed[name]), Schema: ofType("string")})
			}
		case r.method == http.MethodPost:
			op.Body = asJSON("", r.shape.describe(c, onCreate))
		case r.method == http.MethodPatch:
			op.Body = asJSON("A JSON Patch of add, replace and remove.", &schema{Type: "array", Items: objectOf("op path value:any")})
		}
		success = asJSON(success.Description, reply)
	}
	op.Responses = map[string]payload{
		strconv.Itoa(r.status): *success,
		"default":              *asJSON("An error, whose error_message is JSON inside a string.", objectOf("error_message")),
	}
	return op
}

func (a *API) serveOpenAPI(c *call) error {
	type object = map[string]any
	// The types must not depend on what this caller may see.
	c.caller = nil
	paths, schemas := map[string]map[string]operation{}, map[string]*schema{}
	for _, r := range a.routes() {
		path := strings.TrimSuffix(r.path, "{$}")
		if paths[path] == nil {
			paths[path] = map[string]operation{}
		}
		paths[path][strings.ToLower(r.method)] = r.describe(c, schemas)
	}
	return c.ok(object{
		"openapi": "3.0.3", "info": object{"title": "Ingot", "version": versionText(maxVersion)},
		"servers": []object{{"url": c.baseURL()}}, "paths": paths,
		"components": object{"schemas": schemas, "securitySchemes": object{"basic": object{"type": "http", "scheme": "basic"}}},
	})
}
