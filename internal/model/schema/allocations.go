package schema

import "github.com/ingot-metal/ingot/internal/model"

// AllocationKind is the kind of Allocations.
const AllocationKind Kind = "allocation"

func allocationRecord(a *model.Allocation) *model.Record { return &a.Record }
func ownerOfAllocation(a *model.Allocation) *string      { return &a.Owner }
func nodeOfAllocation(a *model.Allocation) *string       { return &a.NodeUUID }

// Allocations are requests for a node.
var Allocations = declare(Resource[model.Allocation]{
	Info: Info{
		Kind: AllocationKind, Noun: "allocation", Path: "/v1/allocations", Since: 52, PatchSince: 57,
		Rules: Rules{
			List:    Rule{"allocation:list", anyReader},
			ListAll: Rule{"allocation:list_all", systemReader},
			Get:     Rule{"allocation:get", either(systemReader, "role:reader and rule:is_allocation_owner")},
			Create:  Rule{"allocation:create", either(systemMember, "role:member")},
			Update:  Rule{"allocation:update", either(systemMember, "role:member and rule:is_allocation_owner")},
			Delete:  Rule{"allocation:delete", either(systemMember, "role:member and rule:is_allocation_owner")},
			Assign:  Rule{"allocation:create_restricted", systemMember},
		},
		Forwarding: NotForwarded,
		Filters: []Filter{
			filter("node", allocationsOfNode).flag("only those of this `NODE`"),
			equalFilter("resource_class").flag("only those for this `CLASS`"),
			equalFilter("owner").from(60).flag("only those of this `PROJECT`"),
			choiceFilter("state", []model.AllocationState{model.Allocating, model.AllocationActive, model.AllocationError}).
				flag("only those in this `STATE`: allocating, active or error"),
		},
		Command: Command{
			Summary: "Reserve a node by class and traits",
			Words:   "allocation", Arg: "ALLOCATION", Sample: "db", Plural: "allocations", Columns: "uuid name resource_class state node_uuid",
			Creating: "--name db --resource-class large --wait", Setting: "--extra rack=4",
		},
		Apply: &Apply{Within: map[Kind]string{NodeKind: "node_uuid"}, Unique: []string{"name"}},
	},
	Owner:  ownedByProject(AllocationKind, ownerOfAllocation),
	Record: allocationRecord,
	Fields: withRecordFields(allocationRecord,
		nameField(func(a *model.Allocation) *string { return &a.Name }),
		textField("resource_class", 80, func(a *model.Allocation) *string { return &a.ResourceClass }).set(OnCreate).
			flag("the `CLASS` that the node must have"),
		traitsField(func(a *model.Allocation) *[]string { return &a.Traits }).set(OnCreate).
			flagged(Flag{Name: "trait", About: "a trait that the node must have"}),
		listField("candidate_nodes", func(a *model.Allocation) *[]string { return &a.Candidates }).set(OnCreate).
			flagged(Flag{Name: "candidate-node", About: "a node to choose from"}),
		textField("node", 255, nodeOfAllocation).insteadOf("node_uuid").checked(checkBackfill).
			flag("record the allocation of this active `NODE`"),
		textField("owner", 255, ownerOfAllocation).from(60).set(OnCreate).flag("the `PROJECT` that owns it"),
		extraField(func(a *model.Allocation) *model.Object { return &a.Extra }),
		textField("state", 255, func(a *model.Allocation) *model.AllocationState { return &a.State }).set(OnImport),
		uuidField("node_uuid", nodeOfAllocation).set(OnImport),
		textField("last_error", model.MaxMessage, func(a *model.Allocation) *string { return &a.LastError }).set(OnImport),
	),
})

func checkBackfill(v *View, _ *model.Allocation) error {
	if err := v.Needs(58, "Backfilling"); err != nil {
		return model.Invalid.Errorf("%s", err.Error())
	}
	return nil
}

// allocationsOfNode answers an unknown node with 400, as Ironic does here.
func allocationsOfNode(v *View, q *Params) Match {
	uuid, err := v.Caller.Find(NodeKind, q.Values["node"])
	if model.KindOf(err) == model.NotFound {
		err = model.Invalid.Errorf("%s", err.Error())
	}
	q.Note(err)
	return In("node_uuid", uuid)
}
