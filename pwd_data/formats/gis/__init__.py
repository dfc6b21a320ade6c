"""Labels with map coordinates. Only this package imports GIS libraries, so photos never wait for them."""
