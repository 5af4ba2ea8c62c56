"""Cases: gathering alerts into them, and what people do with them."""
