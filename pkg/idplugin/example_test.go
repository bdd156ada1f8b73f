package idplugin_test

import (
	"context"
	"fmt"
	"log"
	"net/http/httptest"

	"github.com/rcadm/rcadm/pkg/idplugin"
)

func ExampleNewHandler() {
	owners := map[string]string{"s3cr3t-t0ken": "alice"}
	plugin := httptest.NewServer(idplugin.NewHandler(func(_ context.Context, token string) (idplugin.Identity, error) {
		user, known := owners[token]
		if !known {
			return idplugin.Identity{}, &idplugin.Refusal{Reason: "unknown token"}
		}
		return idplugin.Identity{User: user, MaxValiditySeconds: 3600}, nil
	}, idplugin.HandlerOptions{AuthToken: "Bearer shared-secret"}))
	defer plugin.Close()

	checks, err := idplugin.Diagnose(context.Background(), idplugin.Trial{
		Config: idplugin.Config{URL: plugin.URL, AuthToken: "Bearer shared-secret"},
		Token:  "s3cr3t-t0ken",
	})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(checks.Passed())
	// Output: true
}
