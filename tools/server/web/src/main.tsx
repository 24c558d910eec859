import { render } from "preact";
import "./frame/base.css";
import "./frame/frame.css";
import "./frame/fields.css";
import { App } from "./frame/App";
import { views } from "./views";

render(<App views={views} />, document.body);
