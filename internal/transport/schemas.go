package transport

func (s *Server) handleSchemas() {}
