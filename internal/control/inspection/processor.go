package inspection

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ingot-metal/ingot/internal/control/inspection/rules"
	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/config"
	"github.com/ingot-metal/ingot/internal/store"
)

const maxFileSize = 4 << 20

// Guards are the checks that a change through the API must pass. Each may
// also complete the record.
type Guards struct {
	Node func(tx *store.Tx, old, n *model.Node) error
	Port func(tx *store.Tx, n *model.Node, old, p *model.Port) error
}

// Processor runs the configured hooks and the rules on inspection data.
type Processor struct {
	Rules *rules.Engine

	options      config.Inspector
	guards       Guards
	hooks        []string
	builtIn      []*model.InspectionRule
	networks     []network
	aliases      map[pciID]string
	accelerators map[pciID]accelerator
	surveyed     *Report // Set in the copy that ProcessSurvey makes.
}

// New checks the settings, and reads the files that they name.
func New(c config.Inspection, engine *rules.Engine, guards Guards) (_ *Processor, err error) {
	o := c.Inspector
	p := &Processor{Rules: engine, options: o, guards: guards, accelerators: defaultAccelerators()}
	if p.hooks, err = chooseHooks(o.Hooks, o.DefaultHooks); err != nil {
		return nil, fmt.Errorf("[inspector]hooks: %w", err)
	}
	if p.networks, err = parseNetworks(o.PhysicalNetworks); err != nil {
		return nil, fmt.Errorf("[inspector]physical_network_cidr_map: %w", err)
	}
	if p.aliases, err = parseAliases(o.PCIDeviceAlias); err != nil {
		return nil, fmt.Errorf("[inspector]pci_device_alias: %w", err)
	}
	if err := load(&p.accelerators, o.KnownAccelerators, parseAccelerators); err != nil {
		return nil, fmt.Errorf("[inspector]known_accelerators: %w", err)
	}
	if err := load(&p.builtIn, c.InspectionRules.BuiltIn, engine.ParseBuiltIn); err != nil {
		return nil, fmt.Errorf("[inspection_rules]built_in_rules: %w", err)
	}
	if c.AutoDiscovery.Enabled && (o.AddPorts == "disabled" || !slices.Contains(p.hooks, "ports")) {
		return nil, errors.New("[auto_discovery]enabled needs the hook ports to add ports, or a machine would be enrolled again at every boot")
	}
	return p, nil
}

// load parses a file, if one is named.
func load[T any](into *T, path string, parse func([]byte) (T, error)) error {
	if path == "" {
		return nil
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	if err == nil && len(data) > maxFileSize {
		err = fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)
	}
	if err == nil {
		*into, err = parse(data)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Process works out what the data means for a node, and changes nothing. It
// runs outside any transaction, so that costly rules hold up no other node.
func (p *Processor) Process(r store.Reader, n *model.Node, data model.Object) (*Result, error) {
	stored, err := store.Ports.Where(r, store.Equal("node_uuid", n.UUID))
	if err != nil {
		return nil, err
	}
	w, err := p.runHooks(r, *n, copies(stored), data)
	if err != nil {
		return nil, err
	}
	result := &Result{guards: p.guards, before: *n, storedPorts: stored, hookedPorts: w.ports}
	result.after = rules.Subject{Node: w.node, Ports: copies(w.ports), Inventory: w.data()}
	if p.Rules.MaskSecrets != "always" {
		if result.after.Secrets, err = secretsOf(r, n); err != nil {
			return nil, err
		}
	}
	written, err := store.InspectionRules.Where(r, store.Equal("phase", model.MainPhase))
	if err != nil {
		return nil, err
	}
	if err := p.Rules.Apply(slices.Concat(written, p.builtIn), &result.after); err != nil {
		return nil, err
	}
	result.data = withoutSecrets(result.after.Inventory)
	return result, nil
}

// Digest returns the data as the hooks leave it, for a node that must not change.
func (p *Processor) Digest(r store.Reader, n *model.Node, data model.Object) (model.Inventory, error) {
	w, err := p.runHooks(r, *n, nil, data)
	if err != nil {
		return model.Inventory{}, err
	}
	return withoutSecrets(w.data()), nil
}

func (p *Processor) runHooks(r store.Reader, n model.Node, ports []*model.Port, data model.Object) (*work, error) {
	report, err := p.parse(data)
	if err != nil {
		return nil, err
	}
	parts := split(data)
	w := &work{Processor: p, reader: r, report: report, inventory: parts.Inventory, pluginData: parts.PluginData.Fields(), node: &n, ports: ports}
	for _, name := range p.hooks {
		if err := hooks[name].run(w); err != nil {
			return nil, err
		}
	}
	return w, nil
}

func (w *work) data() model.Inventory {
	return model.Inventory{Inventory: w.inventory, PluginData: model.NewObject(w.pluginData)}
}

func secretsOf(r store.Reader, n *model.Node) (model.Object, error) {
	secrets := map[store.SecretField]model.Object{store.DriverInfo: n.DriverInfo, store.InstanceInfo: n.InstanceInfo}
	for field, masked := range secrets {
		var err error
		if secrets[field], err = r.Reveal(n.UUID, field, masked); err != nil {
			return "", err
		}
	}
	return model.NewObject(secrets), nil
}

func copies(ports []*model.Port) []*model.Port {
	copied := make([]*model.Port, len(ports))
	for i, p := range ports {
		copied[i] = new(*p)
	}
	return copied
}
