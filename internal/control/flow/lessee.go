package flow

import "github.com/ingot-metal/ingot/internal/model"

// maxProjectID is the longest lessee that the API takes.
const maxProjectID = 255

// LeaseToTenant makes the project of a new instance the lessee of a node that
// has none, until the undeploy.
func (f *Flows) LeaseToTenant(n *model.Node, asker model.Actor) {
	var project string
	switch c := f.Config.Conductor; {
	case !c.AutomaticLessee:
	case c.LesseeSource == "instance":
		project = n.InstanceInfo.Text("project_id")
	case c.LesseeSource == "request":
		project = asker.Project
	}
	if n.Lessee == "" && len(project) <= maxProjectID {
		n.Lessee, n.Deployment.Lessee = project, project
	}
}
