package server

import (
	"net/http"

	"github.com/rcadm/rcadm/internal/sigv4"
	"github.com/rcadm/rcadm/internal/wire"
	"github.com/rcadm/rcadm/pkg/iam"
)

// serveS3 answers as a store without buckets, which is how mc checks the credentials of a new alias.
func (s *Server) serveS3(w http.ResponseWriter, r *http.Request) {
	s.handle(w, r, wire.S3, func(c *call) error {
		err := s.authenticate(c, func(signature *sigv4.Signature, secret string) error {
			_, err := s.verifier.Open(signature, secret)
			return err
		})
		if err == nil {
			c.refuse(iam.NotFound, wire.Failure{Status: http.StatusNotFound, Code: "NoSuchBucket", Message: "this server has no buckets"})
		}
		return err
	})
}
