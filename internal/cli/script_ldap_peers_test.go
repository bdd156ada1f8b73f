//go:build peers

package cli_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/policy"
)

const ldapFolder = "../../testdata/ldap"

func TestScriptsOnMinIOWithADirectory(t *testing.T) {
	runScripts(t, ldapFolder, besideDirectory(t, (*peertest.Directory).MinIO))
}

func TestScriptsThatGiveMinIOADirectory(t *testing.T) {
	trusting := func(directory *peertest.Directory, tb testing.TB, _ ...string) peertest.Store {
		return peertest.MinIO(tb, "SSL_CERT_FILE="+directory.Certificate)
	}
	runScripts(t, ldapFolder+"/setting", besideDirectory(t, trusting))
}

// besideDirectory gives each transcript an OpenLDAP at $LDAP, whose ports are $LDAP_PORT and $LDAPS_PORT,
// the DNs $WREN, $FINCH, $HERON, $STAFF and $NIGHT, and these commands:
//
//	directory stop|start|modify FILE    steer OpenLDAP
//	session FILE                        sign in with the session that a file holds
//	another NAME [SETTING...]           start a second MinIO on the directory, and set a variable to its URL
func besideDirectory(t *testing.T, start func(*peertest.Directory, testing.TB, ...string) peertest.Store) target {
	type stage struct {
		*peertest.Directory
		tb testing.TB
	}
	var stages sync.Map
	stageAt := func(url string) stage {
		found, _ := stages.Load(url)
		return found.(stage)
	}
	on := realTarget(t, policy.MinIO, func(tb testing.TB, _ ...string) peertest.Store {
		directory := peertest.OpenLDAP(tb)
		store := start(directory, tb)
		stages.Store(store.URL, stage{directory, tb})
		return store
	})
	on.setup = func(env *testscript.Env) {
		directory := stageAt(env.Getenv("URL"))
		_, port, _ := strings.Cut(directory.Address, ":")
		_, tlsPort, _ := strings.Cut(directory.TLSAddress, ":")
		for name, value := range map[string]string{
			"LDAP": directory.Address, "LDAP_PORT": port, "LDAPS_PORT": tlsPort, "HERON": peertest.LDAPHeron,
			"WREN": peertest.LDAPUser("wren"), "FINCH": peertest.LDAPUser("finch"),
			"STAFF": peertest.LDAPStaff, "NIGHT": peertest.LDAPNightShift,
		} {
			env.Setenv(name, value)
		}
	}
	on.commands = map[string]func(*testscript.TestScript, bool, []string){
		"directory": func(ts *testscript.TestScript, _ bool, args []string) {
			directory := stageAt(ts.Getenv("URL"))
			switch args[0] {
			case "stop":
				directory.Stop()
			case "start":
				directory.Start(directory.tb)
			default:
				directory.Modify(directory.tb, ts.ReadFile(args[1]))
			}
		},
		"session": scriptSession,
		"another": func(ts *testscript.TestScript, _ bool, args []string) {
			directory := stageAt(ts.Getenv("URL"))
			ts.Setenv(args[0], directory.MinIO(directory.tb, args[1:]...).URL)
		},
	}
	return on
}
