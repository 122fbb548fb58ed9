package doctor

import (
	"context"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/openstack"
)

// checkCloud tries each of OpenStack's services that is set up.
func checkCloud(ctx context.Context, c *config.Config) (findings []Finding) {
	report := func(check, success string, err error) {
		if err != nil {
			findings = append(findings, found(check, Failed, "%v", err))
		} else {
			findings = append(findings, found(check, OK, "%s", success))
		}
	}
	if c.Default.AuthStrategy == "keystone" {
		report("Keystone", "it accepts the login, and validates its token", tryKeystone(ctx, c.Keystone))
	}
	if c.Glance.InUse() {
		glance, err := openstack.NewGlance(c.Glance.Service)
		if err == nil {
			err = glance.Ping(ctx)
		}
		report("Glance", "it lists images", err)
	}
	if !c.Neutron.InUse() {
		return findings
	}
	neutron, err := openstack.NewNeutron(c.Neutron.Service)
	if err != nil {
		return append(findings, found("Neutron", Failed, "%v", err))
	}
	for _, network := range model.AgentNetworks() {
		if ident, _ := c.Neutron.Network(network); ident == "" {
			findings = append(findings, found("Neutron's "+network.Setting(), Skipped, "it is not set, so each node that needs it must name it"))
		} else {
			known, err := neutron.Network(ctx, ident)
			report("Neutron's "+network.Setting(), "it is "+known.ID, err)
		}
	}
	return findings
}

func tryKeystone(ctx context.Context, c config.Keystone) error {
	keystone, err := openstack.NewKeystone(c)
	if err != nil {
		return err
	}
	_, token, err := keystone.Access(ctx)
	if err == nil {
		_, err = keystone.Validate(ctx, token)
	}
	return err
}
