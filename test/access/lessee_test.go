package access

import (
	"net/http"
	"testing"
	"time"
)

// provision sends a verb, and waits until the node is at rest.
func (s *site) provision(user, path, verb string) {
	s.expect(http.StatusAccepted, user, "PUT", path+"/states/provision", `{"target": "`+verb+`"}`)
	for s.expect(http.StatusOK, "admin", "GET", path, "").Has("target_provision_state") {
		time.Sleep(time.Millisecond)
	}
}

func TestAnInstancesProjectIsTheLesseeWhileItLasts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ conf, before, during string }{
		{during: "lessee"},
		{before: "other", during: "other"},
		{before: "lessee", during: "lessee"},
		{conf: "automatic_lessee_source = request", during: "owner"},
		{conf: "automatic_lessee_source = none"},
		{conf: "automatic_lessee = false"},
	} {
		s := newSiteWith(t, "[conductor]\n"+c.conf)
		path := "/v1/nodes/" + s.create("nodes", `{"driver": "fake-hardware", "owner": "owner", "instance_info": {"project_id": "lessee"}}`)
		if c.before != "" {
			s.expect(http.StatusOK, "admin", "PATCH", path, set("/lessee", `"`+c.before+`"`))
		}
		s.provision("admin", path, "manage")
		s.provision("admin", path, "provide")
		for _, step := range [][2]string{{"active", c.during}, {"rebuild", c.during}, {"deleted", c.before}} {
			s.provision("member@owner", path, step[0])
			if got := s.expect(http.StatusOK, "admin", "GET", path, "").Text("lessee"); got != step[1] {
				t.Errorf("%+v: after %s the lessee is %q", c, step[0], got)
			}
		}
	}
}
