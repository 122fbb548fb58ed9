package apply

import (
	"net/http"
	"testing"

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/store"
)

func TestApplySendsNoStoredPasswordElsewhere(t *testing.T) {
	s := start(t, "")
	s.ingot(0, "apply -", "name,driver,redfish_address,redfish_password\nweb,redfish,bmc.invalid,canary")
	s.ingot(1, "apply -", "name,redfish_address\nweb,other.invalid", "Give redfish_password again")
	s.ingot(1, "apply -", "name,redfish_address,redfish_password\nweb,other.invalid,******", "Give redfish_password again")
	s.ingot(1, "apply -", "name,redfish_verify_ca\nweb,false", "Give redfish_password again")
	s.ingot(0, "apply -", "name,redfish_address,redfish_username\nweb,bmc.invalid,root", "1 changed")
	s.ingot(0, "apply -", "name,redfish_address,redfish_password\nweb,other.invalid,canary", "1 changed")
}

func TestAMisspeltPasswordIsRefusedUnprinted(t *testing.T) {
	s := start(t, "")
	const advice = `Did you mean "redfish_password"?`
	s.ingot(1, "apply -", "name,driver,redfish_pasword\nweb,redfish,canary", advice)
	s.ingot(1, "apply - --dry-run", "nodes: [{name: web, driver: redfish, driver_info: {redfish_passwrd: canary}}]", advice)
	s.ingot(1, "node create --driver redfish --driver-info redfish_pwd=canary", "", advice)
}

func TestAnExportMasksLoginsAndApplyingItKeepsThem(t *testing.T) {
	s := start(t, "")
	const url = "https://ann:canary@images.invalid/kernel"
	s.ingot(0, "apply -", "name,driver,driver_info.deploy_kernel,extra.manual\nweb,fake-hardware,"+url+","+url, "https://******@images.invalid")
	s.ingot(0, "apply -", s.ingot(0, "export", ""), "1 unchanged")
	s.ingot(1, "apply -", "name,driver_info.deploy_kernel\nweb,https://******@other.invalid/kernel", "Give it in full")
	if got := s.driverInfo("web").Text("deploy_kernel"); got != url {
		t.Errorf("the kernel is %s", got)
	}
}

func (s site) importNode(driverInfo string) {
	s.Helper()
	reply := s.do(http.MethodPost, "/ingot/v1/import", `{"records":[{"kind":"node","fields":{"uuid":"6a9a47d5-1c7b-4f5e-9d0e-0d6f2a3c4b5e",
		"name":"db","driver":"redfish","provision_state":"active","driver_info":`+driverInfo+`}}]}`)
	if reply.Text("applied") != "true" {
		s.Fatal(reply)
	}
}

func TestAnImportedAddressGetsNoStoredPassword(t *testing.T) {
	s := start(t, "")
	s.importNode(`{"redfish_address":"bmc.invalid","redfish_password":"canary"}`)
	s.importNode(`{"redfish_address":"other.invalid","redfish_password":"******"}`)
	if info := s.driverInfo("db"); info != `{"redfish_address":"other.invalid"}` || s.get("nodes/db").Text("maintenance") != "true" {
		t.Errorf("driver_info is %s in %s", info, s.get("nodes/db"))
	}
}

func TestAnImportedNodeStaysSoWithoutItsHistory(t *testing.T) {
	s := start(t, "")
	s.importNode(`{"redfish_username":"first"}`)
	err := s.Services.Store.Write(t.Context(), func(tx *store.Tx) error {
		n, err := store.Nodes.Get(tx.Reader, "db")
		if err != nil {
			return err
		}
		if err := tx.Record(n, model.Event{Type: "monitoring", Text: "The hardware's health is OK"}); err != nil {
			return err
		}
		return tx.TrimHistory(n.UUID, 1)
	})
	if err != nil {
		t.Fatal(err)
	}
	s.importNode(`{"redfish_username":"second"}`)
	if info := s.driverInfo("db"); info.Text("redfish_username") != "second" {
		t.Errorf("the node is taken for Ingot's own: %s", info)
	}
}
