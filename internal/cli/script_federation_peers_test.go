//go:build peers

package cli_test

import (
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/rcadm/rcadm/internal/testkit/peertest"
	"github.com/rcadm/rcadm/pkg/policy"
)

func realIssuer(tb testing.TB) issuer {
	provider := peertest.OpenID(tb)
	return issuer{url: provider.Issuer, token: provider.Token, rotate: provider.Rotate}
}

func TestFederationScriptsWithARealProvider(t *testing.T) {
	t.Run("rcadm", func(t *testing.T) { runScripts(t, federationFolder, federated(bundledTarget(), realIssuer)) })
	t.Run("minio", func(t *testing.T) {
		runScripts(t, federationFolder, federated(realTarget(t, policy.MinIO, peertest.MinIO), realIssuer))
	})
	if peertest.Stores()[policy.RustFS] != nil {
		t.Run("rustfs", func(t *testing.T) { runScripts(t, federationFolder, restartableRustFS(t, realIssuer)) })
		t.Run(
			"rustfs by its environment",
			func(t *testing.T) { runScripts(t, federationFolder+"/rustfs", rustFSWithAProvider(t)) },
		)
		// A folder's scripts share a provider, so one that replaces its key would void the others' tokens.
		t.Run("rustfs with a rotating key", func(t *testing.T) {
			runScripts(t, federationFolder+"/rustfs/rotating", rustFSWithAProvider(t))
		})
	}
}

// restartableRustFS adds the command "restart [SETTING...]", whose settings replace the first ones.
func restartableRustFS(t *testing.T, provider func(testing.TB) issuer, settings ...string) target {
	var restarts sync.Map
	on := federated(realTarget(t, policy.RustFS, func(tb testing.TB, _ ...string) peertest.Store {
		store := peertest.RustFS(tb, settings...)
		restarts.Store(store.URL, store.Restart)
		return store
	}), provider)
	on.commands["restart"] = func(ts *testscript.TestScript, _ bool, newSettings []string) {
		restart, _ := restarts.Load(ts.Getenv("URL"))
		restart.(func(...string))(newSettings...)
	}
	return on
}

// rustFSWithAProvider is set up as RustFS tells its operators to for a provider on their own network.
func rustFSWithAProvider(t *testing.T) target {
	provider := realIssuer(t)
	on := restartableRustFS(t, func(testing.TB) issuer { return provider },
		"RUSTFS_OUTBOUND_ALLOW_ORIGINS="+provider.url,
		"RUSTFS_IDENTITY_OPENID_CONFIG_URL="+provider.url, "RUSTFS_IDENTITY_OPENID_CLIENT_ID=storage",
		"RUSTFS_IAM_MASTER_KEY=a-master-key-for-second-factors")
	on.commands["enrol"] = scriptEnrol
	return on
}

func TestSignInSettingsCrossBetweenMinIOAndRustFS(t *testing.T) {
	if peertest.Stores()[policy.RustFS] == nil {
		t.Skip(peertest.WithoutRustFSVariable + " is set")
	}
	provider := realIssuer(t)
	// RustFS takes a provider on loopback only from its environment.
	rustfs := peertest.RustFS(t, "RUSTFS_OUTBOUND_ALLOW_ORIGINS="+provider.url,
		"RUSTFS_IDENTITY_OPENID_CONFIG_URL="+provider.url, "RUSTFS_IDENTITY_OPENID_CLIENT_ID=storage",
		"RUSTFS_IDENTITY_OPENID_ROLE_POLICY=readwrite")
	on := federated(realTarget(t, policy.MinIO, peertest.MinIO), func(testing.TB) issuer { return provider })
	setup := on.setup
	on.setup = func(env *testscript.Env) {
		setup(env)
		env.Setenv("RUSTFS", rustfs.URL)
	}
	runScripts(t, federationFolder+"/between", on)
}

func TestStockClientsSignInByToken(t *testing.T) {
	peertest.Program(t, "mc")
	peertest.Program(t, "aws")
	runScripts(t, federationFolder+"/clients", federated(bundledTarget(), realIssuer))
}

func TestMinIOConfiguredByItsEnvironment(t *testing.T) {
	start := func(tb testing.TB, _ ...string) peertest.Store {
		// A later MinIO loads no identities until its plugin answers.
		plugin := httptest.NewServer(http.NotFoundHandler())
		tb.Cleanup(plugin.Close)
		return peertest.MinIO(tb, "MINIO_REGION=eu-west-1", "MINIO_IDENTITY_PLUGIN_URL="+plugin.URL,
			"MINIO_IDENTITY_PLUGIN_ROLE_POLICY=readonly", "MINIO_IDENTITY_PLUGIN_ROLE_ID=fixed",
			"MINIO_IDENTITY_PLUGIN_AUTH_TOKEN=marker-auth")
	}
	on := federated(realTarget(t, policy.MinIO, start), realIssuer)
	// The runner would make its bucket in another region.
	on.dialect = policy.Bundled
	runScripts(t, federationFolder+"/minio", on)
}
