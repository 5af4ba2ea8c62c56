import "./styles/index.css";
import "./session/key";

location.replace("/graphql");
