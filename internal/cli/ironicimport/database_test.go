package ironicimport

import (
	"fmt"
	"strings"
	"testing"
)

func TestConnectionsAreReadAsSQLAlchemyReadsThem(t *testing.T) {
	for connection, want := range map[string]string{
		"mysql+pymysql://ironic:a#b?c/d%zz@db.example/ironic?charset=utf8": "ironic a#b?c/d%zz tcp db.example:3306 ironic",
		"mysql://ironic:a%40b@[2001:db8::1]:3307/other":                    "ironic a@b tcp [2001:db8::1]:3307 other",
		"mariadb+pymysql://root@/ironic?unix_socket=/run/my.sock":          "root  unix /run/my.sock ironic",
	} {
		parts := sqlalchemyURL.FindStringSubmatch(connection)
		c, err := mysqlSettings(parts[2], parts[3], parts[4], parts[5], parts[6])
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%s %s %s %s %s", c.User, c.Passwd, c.Net, c.Addr, c.DBName); got != want {
			t.Errorf("%s: got %q", connection, got)
		}
	}
}

// Opening a database contacts nobody.
func FuzzOpenDatabase(f *testing.F) {
	f.Add("mysql+pymysql", "db/ironic?a=%")
	f.Add("postgresql", "db/ironic")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, scheme, rest string) {
		if strings.Contains(scheme+rest, "canary") || strings.Contains(rest, "ssl_ca") || strings.Contains(scheme, "/") {
			t.Skip()
		}
		db, err := OpenDatabase(scheme + "://user:canary@" + rest)
		if err == nil {
			err = db.Close()
		}
		if err != nil && strings.Contains(err.Error(), "canary") {
			t.Fatalf("the error holds the password: %v", err)
		}
	})
}
