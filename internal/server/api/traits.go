package api

import (
	"net/http"
	"slices"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

type traitList struct {
	Traits []string `json:"traits"`
}

// traitRoutes serves the traits of a node or a runbook.
func traitRoutes[T any](r *resource[T], since int, of func(*T) *[]string) []route {
	change := func(c *call, edit func([]string) ([]string, error)) error {
		_, err := r.keeper.Update(c.ctx(), c.path("ident"), func(_ store.Reader, rec *T) error {
			traits, err := edit(slices.Clone(*of(rec)))
			*of(rec) = slices.Compact(slices.Sorted(slices.Values(traits)))
			return err
		})
		return c.done(http.StatusNoContent, err)
	}
	all := "/v1/" + r.plural + "/{ident}/traits"
	return []route{
		get(all, since, func(c *call) error {
			rec, err := r.fetch(c)
			if err != nil {
				return err
			}
			return c.ok(traitList{append([]string{}, *of(rec)...)})
		}),
		put(all, since, func(c *call) error {
			var body traitList
			if err := c.body(maxBody, &body); err != nil {
				return err
			}
			if body.Traits == nil {
				return model.Invalid.Errorf("The body must list traits.")
			}
			return change(c, func([]string) ([]string, error) { return body.Traits, nil })
		}),
		remove(all, since, func(c *call) error {
			return change(c, func([]string) ([]string, error) { return nil, nil })
		}),
		put(all+"/{trait}", since, func(c *call) error {
			if data, err := c.rawBody(maxBody); err != nil {
				return err
			} else if text := string(data); text != "" && text != "{}" && text != null {
				return model.Invalid.Errorf("A request that adds one trait has no body.")
			}
			c.locate(r.plural, c.path("ident"), "traits", c.path("trait"))
			return change(c, func(traits []string) ([]string, error) { return append(traits, c.path("trait")), nil })
		}),
		remove(all+"/{trait}", since, func(c *call) error {
			return change(c, func(traits []string) ([]string, error) {
				i := slices.Index(traits, c.path("trait"))
				if i < 0 && r.plural == "runbooks" {
					return traits, nil // Ironic minds a missing trait only on a node.
				} else if i < 0 {
					return nil, model.NotFound.Errorf("%s does not have the trait %s.", c.path("ident"), model.Shorten(c.path("trait"), 255))
				}
				return slices.Delete(traits, i, i+1), nil
			})
		}),
	}
}
