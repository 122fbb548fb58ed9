package ironicimport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	_ "modernc.org/sqlite" // Metal3's Ironic runs on it.

	"github.com/ingot-metal/ingot/internal/model"
	"github.com/ingot-metal/ingot/internal/model/schema"
)

// sqlalchemyURL splits a connection as SQLAlchemy does, for which a password
// may hold characters that a URL cannot.
var sqlalchemyURL = regexp.MustCompile(`^(\w+)(?:\+\w+)?://(?:([^:/]*)(?::([^@]*))?@)?([^/?]*)(?:/([^?]*))?(?:\?(.*))?$`)

// OpenDatabase opens the database that Ironic's option [database]connection names.
func OpenDatabase(connection string) (*sql.DB, error) {
	parts := sqlalchemyURL.FindStringSubmatch(connection)
	switch {
	case parts == nil:
		return nil, errors.New("[database]connection is missing, or is not a URL")
	case parts[1] == "sqlite":
		return sql.Open("sqlite", "file:"+(&url.URL{Path: parts[5]}).EscapedPath()+"?mode=ro")
	case parts[1] != "mysql" && parts[1] != "mariadb":
		return nil, fmt.Errorf("[database]connection is for %s; only MariaDB, MySQL and SQLite can be read", parts[1])
	}
	settings, err := mysqlSettings(parts[2], parts[3], parts[4], parts[5], parts[6])
	if err != nil {
		return nil, fmt.Errorf("[database]connection: %w", err)
	}
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

func mysqlSettings(user, password, host, name, rawQuery string) (*mysql.Config, error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return nil, errors.New("its parameters are malformed")
	}
	c := mysql.NewConfig()
	c.User, c.Passwd, c.DBName, c.Timeout = unescape(user), unescape(password), name, 30*time.Second
	address := url.URL{Host: host}
	c.Net, c.Addr = "tcp", net.JoinHostPort(cmp.Or(address.Hostname(), "localhost"), cmp.Or(address.Port(), "3306"))
	if socket := query.Get("unix_socket"); socket != "" {
		c.Net, c.Addr = "unix", socket
	}
	if query.Has("ssl_ca") {
		authorities, err := os.ReadFile(query.Get("ssl_ca"))
		if err != nil {
			return nil, fmt.Errorf("ssl_ca: %w", err)
		}
		c.TLS = &tls.Config{RootCAs: x509.NewCertPool(), ServerName: address.Hostname(), MinVersion: tls.VersionTLS12}
		if !c.TLS.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("ssl_ca holds no PEM certificate")
		}
	}
	return c, nil
}

// unescape leaves a text alone whose percent sign starts no escape.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// A hidden field is one whose secrets Ironic's API masks.
type hidden struct {
	kind  schema.Kind
	field string
	// query gives a record's UUID and the field's JSON. For steps it gives a row
	// for each, in the order of the API, with its arguments.
	query string
}

var hiddenFields = []hidden{
	{schema.NodeKind, "driver_info", "SELECT uuid, driver_info FROM nodes"},
	{schema.NodeKind, "instance_info", "SELECT uuid, instance_info FROM nodes"},
	{schema.VolumeTargets.Kind, "properties", "SELECT uuid, properties FROM volume_targets"},
	{schema.InspectionRules.Kind, "conditions", "SELECT uuid, conditions FROM inspection_rules"},
	{schema.InspectionRules.Kind, "actions", "SELECT uuid, actions FROM inspection_rules"},
	{schema.RunbookKind, "steps", "SELECT r.uuid, s.interface, s.step, s.args, s.`order` FROM runbooks r JOIN runbook_steps s ON s.runbook_id = r.id ORDER BY s.id"},
	{schema.DeployTemplates.Kind, "steps",
		"SELECT t.uuid, s.interface, s.step, s.args, s.priority FROM deploy_templates t JOIN deploy_template_steps s ON s.deploy_template_id = t.id ORDER BY s.id"},
}

// unmask replaces the fields that the API masks by those in Ironic's database,
// which it reads in a transaction that cannot write.
func (s *Snapshot) unmask(ctx context.Context, db *sql.DB) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, h := range hiddenFields {
		// An older Ironic has neither the records nor their table.
		var values map[string]json.RawMessage
		for i := range s.Records {
			record := &s.Records[i]
			if record.Kind != h.kind {
				continue
			}
			if values == nil {
				if values, err = h.read(ctx, tx); err != nil {
					return err
				}
			}
			value, found := values[record.Fields.Text("uuid")]
			if !found {
				return fmt.Errorf("it lacks the %s, which the API lists; is it that Ironic's?", record.Place)
			}
			record.Fields = record.Fields.With(h.field, value)
		}
	}
	return nil
}

func (h hidden) read(ctx context.Context, tx *sql.Tx) (map[string]json.RawMessage, error) {
	rows, err := tx.QueryContext(ctx, h.query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	if h.field == "steps" {
		return h.readSteps(rows)
	}
	values := map[string]json.RawMessage{}
	for rows.Next() {
		var id string
		var text sql.NullString
		if err := rows.Scan(&id, &text); err != nil {
			return nil, err
		}
		if values[id], err = h.checked(id, text); err != nil {
			return nil, err
		}
	}
	return values, rows.Err()
}

func (h hidden) readSteps(rows *sql.Rows) (map[string]json.RawMessage, error) {
	rankKey := "priority"
	if h.kind == schema.RunbookKind {
		rankKey = "order"
	}
	steps := map[string][]string{}
	for rows.Next() {
		var id, kind, name string
		var text sql.NullString
		var rank int
		if err := rows.Scan(&id, &kind, &name, &text, &rank); err != nil {
			return nil, err
		}
		args, err := h.checked(id, text)
		if err != nil {
			return nil, err
		}
		step := model.Object("").With("interface", kind).With("step", name).With("args", args).With(rankKey, rank)
		steps[id] = append(steps[id], step.JSON())
	}
	values := map[string]json.RawMessage{}
	for id, list := range steps {
		values[id] = json.RawMessage("[" + strings.Join(list, ",") + "]")
	}
	return values, rows.Err()
}

func (h hidden) checked(id string, text sql.NullString) (json.RawMessage, error) {
	value := json.RawMessage(cmp.Or(text.String, schema.Null))
	if !json.Valid(value) {
		return nil, fmt.Errorf("the %s of the %s %s is not JSON", h.field, h.kind, id)
	}
	return value, nil
}
