package cli_test

import (
	"testing"

	"github.com/rcadm/rcadm/pkg/policy"
	"github.com/rcadm/rcadm/pkg/server/servertest"
)

func bundledTarget() target {
	return target{dialect: policy.Bundled, start: func(tb testing.TB) (url, rootUser, rootPassword string) {
		server := servertest.New(tb)
		return server.URL, server.AccessKey, server.SecretKey
	}}
}

func TestScripts(t *testing.T) { runScripts(t, scriptFolder, bundledTarget()) }

func TestServerScripts(t *testing.T) { runScripts(t, "../../testdata/server", bundledTarget()) }
